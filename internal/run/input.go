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

	archives map[string]*archive.Archive // by the folder of a file; nil for plain files
}

// OpenInput finds the files that the paths name. It checks and seals the archives among them, so
// that the run sees every message that has been acknowledged.
func OpenInput(paths []string, maxRejectRate float64) (Input, error) {
	opener := archiveOpener{opened: map[string]*archive.Archive{}}
	for _, path := range paths {
		if _, err := opener.open(blob.Join(path)); err != nil {
			return Input{}, err
		}
	}
	// A glob may lead into an archive too. Sealing that makes new files, which it may also match.
	for {
		opener.sealed = false
		matched, err := files.Match(paths)
		if err != nil {
			return Input{}, err
		}
		archives, err := opener.archivesOf(matched)
		if err != nil {
			return Input{}, err
		}
		if !opener.sealed {
			return Input{Files: matched, MaxRejectRate: maxRejectRate, archives: archives}, nil
		}
	}
}

// ArchiveOf returns the archive that holds a file, or nil for a plain file.
func (in *Input) ArchiveOf(file files.File) *archive.Archive {
	return in.archives[blob.Dir(file.Path)]
}

// archiveOpener checks and seals each archive once.
type archiveOpener struct {
	opened map[string]*archive.Archive // nil for a folder that is no archive
	sealed bool                        // sealing has made a new file
}

// archivesOf returns the archive above the folder of each file.
func (o *archiveOpener) archivesOf(matched []files.File) (map[string]*archive.Archive, error) {
	archives := map[string]*archive.Archive{}
	for _, file := range matched {
		dir := blob.Dir(file.Path)
		if blob.IsBucket(dir) { // it has no folder above it
			continue
		}
		a, err := o.open(blob.Join(dir, ".."))
		if err != nil {
			return nil, err
		}
		archives[dir] = a
	}
	return archives, nil
}

// open returns nil if the folder is no archive.
func (o *archiveOpener) open(dir string) (*archive.Archive, error) {
	if a, known := o.opened[dir]; known {
		return a, nil
	}
	a, err := archive.Open(dir)
	o.opened[dir] = a
	if a == nil {
		return nil, err
	}
	if err := a.Check(); err != nil {
		return nil, err
	}
	made, err := a.Seal()
	if err != nil {
		return nil, err
	}
	o.sealed = o.sealed || len(made) > 0
	return a, a.CheckClock(time.Now())
}
