package run

import (
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
)

// Input is the files of a run, and how many of their records may be rejected.
type Input struct {
	Files         []files.File
	MaxRejectRate float64

	archives map[string]*archive.Archive // of the files in each folder; nil for others
}

// OpenInput finds the files that the paths name. It checks and seals the archives among them, so
// that the run sees every message that has been acknowledged.
func OpenInput(paths []string, maxRejectRate float64) (in Input, err error) {
	in = Input{MaxRejectRate: maxRejectRate, archives: map[string]*archive.Archive{}}
	opened := map[string]*archive.Archive{}
	grown := false
	open := func(dir string) (a *archive.Archive, err error) {
		a, known := opened[dir]
		if !known {
			if a, err = archive.Open(dir); a != nil {
				var sealed bool
				sealed, err = prepareArchive(a)
				grown = grown || sealed
			}
			opened[dir] = a
		}
		return a, err
	}
	for _, path := range paths {
		if _, err := open(blob.Join(path)); err != nil {
			return in, err
		}
	}
	for again := true; again; again = grown {
		if in.Files, err = files.Match(paths); err != nil {
			return in, err
		}
		grown = false
		for _, file := range in.Files {
			dir := blob.Dir(file.Path)
			if blob.IsBucket(dir) { // which has no folder above it
				continue
			}
			if in.archives[dir], err = open(blob.Join(dir, "..")); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

// prepareArchive reports whether it has sealed any file.
func prepareArchive(a *archive.Archive) (bool, error) {
	if err := a.Check(); err != nil {
		return false, err
	}
	made, err := a.Seal()
	if err != nil {
		return false, err
	}
	return len(made) > 0, a.CheckClock(time.Now())
}

func (in *Input) ArchiveOf(file files.File) *archive.Archive { return in.archives[blob.Dir(file.Path)] }
