package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
)

// SealedBytes is the size at which a sealed file ends.
const SealedBytes = 128 << 20

const (
	sealedSegments = 2000
	dayLayout      = time.DateOnly
	nameLayout     = dayLayout + "/150405"
)

func (a *Archive) sealedPath(first Segment) string {
	return blob.Join(a.Dir, fmt.Sprintf("%s-%012d.avro", time.Unix(0, first.Newest).UTC().Format(nameLayout), first.Number))
}

// Sealed is a file that will not change.
type Sealed struct {
	Path  string
	First int64 // the number of its first segment
	// Begun is a second after which no earlier file has a message.
	Begun time.Time
}

// Backward yields the sealed files, the last one first. It lists only the folders that it reaches.
func (a *Archive) Backward() iter.Seq2[Sealed, error] {
	return func(yield func(Sealed, error) bool) {
		days, err := a.store.List(a.Dir)
		for _, day := range slices.Backward(days) {
			var paths []string
			if isDay(path.Base(day.Path)) {
				if paths, err = a.numbered(day.Path); err != nil {
					break
				}
			}
			for _, file := range slices.Backward(paths) {
				begun, other := time.Parse(nameLayout, path.Base(day.Path)+"/"+path.Base(file)[:len("150405")])
				if other == nil && !yield(Sealed{Path: file, First: firstIn(file), Begun: begun.Add(time.Second)}, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Sealed{}, err)
		}
	}
}

func (a *Archive) lastSealed() (Segment, error) {
	for file, err := range a.Backward() {
		var segments []Segment
		if err == nil {
			segments, err = a.Segments(file.Path)
		}
		if err != nil {
			return Segment{}, err
		}
		return segments[len(segments)-1], nil
	}
	return Segment{}, nil
}

// Seal joins the journal's segments into files that a backfill can read, and returns those.
// Anyone may call it at any time.
func (a *Archive) Seal() (made []string, err error) {
	journal, err := a.wholeJournal()
	for attempts := 3; err == nil; {
		var unsealed []string
		if journal, unsealed, err = a.trim(journal); err != nil || len(unsealed) == 0 {
			break
		}
		var file string
		if file, err = a.join(unsealed); err == nil {
			made = append(made, file)
		} else if attempts--; attempts > 0 && (errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)) {
			err = nil // another has sealed them
		}
	}
	for _, file := range made { // a killed sealer was writing the same file, so in the same folder
		blob.RemoveDeadDrafts(blob.Dir(file))
	}
	blob.RemoveDeadDrafts(a.journalDir())
	if err != nil {
		err = fmt.Errorf("sealing the archive %s: %w", a.Dir, err)
	}
	return made, err
}

// wholeJournal lists the journal twice, since a listing can skip a segment that is written while it is made.
func (a *Archive) wholeJournal() ([]string, error) {
	first, err := a.numbered(a.journalDir())
	if err != nil || len(first) == 0 {
		return nil, err
	}
	journal, err := a.numbered(a.journalDir())
	return slices.DeleteFunc(journal, func(file string) bool { return file > first[len(first)-1] }), err
}

// trim removes sealed segments from the journal, but for the last: that one keeps the head if all sealed files are deleted.
func (a *Archive) trim(journal []string) (left, unsealed []string, err error) {
	last, err := a.lastSealed()
	if err == nil && last.Number > 0 && !blob.IsRemote(a.Dir) { // its sealer may have been killed before it could
		err = blob.Sync(blob.Dir(a.sealedPath(last)))
	}
	for ; err == nil && len(journal) > 0 && firstIn(journal[0]) < last.Number; journal = journal[1:] {
		err = a.store.Remove(journal[0])
	}
	if err != nil {
		return nil, nil, err
	}
	unsealed, err = a.sealable(journal, last.Number)
	return journal, unsealed, err
}

// sealable returns the segments that have never been sealed. It refuses to go past a gap that nobody has
// accepted, since a segment that is put back would then be taken for a stray.
func (a *Archive) sealable(journal []string, sealed int64) ([]string, error) {
	records, err := a.readRecords()
	if err != nil {
		return nil, err
	}
	listed, err := a.lastListed(records) // whose file may have been deleted
	sealed = max(sealed, listed)
	for len(journal) > 0 && firstIn(journal[0]) <= sealed {
		journal = journal[1:]
	}
	if err != nil || len(journal) == 0 {
		return nil, err
	}
	if gaps := uncovered(span{sealed + 1, firstIn(journal[0]) - 1}, records.accepted); len(gaps) > 0 {
		return nil, a.lostSpan(gaps[0], nil)
	}
	return journal, nil
}

// join seals as many of the first segments as belong in one file.
func (a *Archive) join(journal []string) (string, error) {
	var segments []Segment
	var size int64
	for _, file := range journal[:min(len(journal), sealedSegments)] {
		found, err := a.Segments(file)
		if err != nil {
			return "", err
		}
		if n := len(segments); n > 0 && (size >= SealedBytes || found[0].Number != segments[n-1].Number+1 ||
			path.Dir(a.sealedPath(found[0])) != path.Dir(a.sealedPath(segments[0]))) {
			break
		}
		segments = append(segments, found[0])
		size = size + found[0].Size
	}
	// A stray would give the file another name than a rival's.
	if err := a.refuseSealed(segments[0].Number, fs.ErrExist); err != nil {
		return "", err
	}
	return a.sealedPath(segments[0]), a.writeSealed(a.store.Create, segments, func(w io.Writer) (err error) {
		for i := 0; i < len(segments) && err == nil; i++ {
			if segments[i].Size > 0 {
				err = a.copyBlocks(w, journal[i])
			}
		}
		return err
	})
}

// content writes the bytes of a file.
type content = func(io.Writer) error

// writeSealed stores a sealed file, and then lists it in the manifest.
func (a *Archive) writeSealed(store func(string, content) error, segments []Segment, blocks content) error {
	header, err := a.header(segments)
	if err != nil {
		return err
	}
	file := a.sealedPath(segments[0])
	var sum manifest.Summer
	err = store(file, func(w io.Writer) error {
		w = io.MultiWriter(w, &sum)
		if _, err := w.Write(header); err != nil {
			return err
		}
		return blocks(w)
	})
	if err != nil {
		return err
	}
	return sum.Entry(file, segments[len(segments)-1].Number).Add()
}

func (a *Archive) copyBlocks(w io.Writer, file string) error {
	c, err := a.openContainer(file)
	if err != nil {
		return err
	}
	blocks, err := c.blocks(0)
	if err == nil {
		_, err = w.Write(blocks)
	}
	return errors.Join(err, c.Close())
}
