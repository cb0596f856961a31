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
	sealedSegments = 2000 // the most in one file
	dayLayout      = time.DateOnly
	clockLayout    = "150405"
	nameLayout     = dayLayout + "/" + clockLayout
)

func (a *Archive) sealedPath(first Segment) string {
	dayAndTime := time.Unix(0, first.Newest).UTC().Format(nameLayout)
	return blob.Join(a.Dir, fmt.Sprintf("%s-%012d.avro", dayAndTime, first.Number))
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
		folders, err := a.store.List(a.Dir)
		if err != nil {
			yield(Sealed{}, err)
			return
		}
		for _, folder := range slices.Backward(folders) {
			sealed, err := a.sealedIn(folder.Path)
			if err != nil {
				yield(Sealed{}, err)
				return
			}
			for _, file := range slices.Backward(sealed) {
				if !yield(file, nil) {
					return
				}
			}
		}
	}
}

// sealedIn returns the sealed files of a folder, in order. Only a day's folder has any.
func (a *Archive) sealedIn(folder string) ([]Sealed, error) {
	day := path.Base(folder)
	if !isDay(day) {
		return nil, nil
	}
	paths, err := a.numbered(folder)
	var sealed []Sealed
	for _, file := range paths {
		clock := path.Base(file)[:len(clockLayout)]
		if begun, err := time.Parse(nameLayout, day+"/"+clock); err == nil {
			sealed = append(sealed, Sealed{Path: file, First: firstIn(file), Begun: begun.Add(time.Second)})
		}
	}
	return sealed, err
}

// lastSealed returns the zero segment if there is no sealed file.
func (a *Archive) lastSealed() (Segment, error) {
	for file, err := range a.Backward() {
		if err != nil {
			return Segment{}, err
		}
		return a.lastSegment(file.Path)
	}
	return Segment{}, nil
}

// Seal joins the journal's segments into files that a backfill can read, and returns those.
// Anyone may call it at any time.
func (a *Archive) Seal() ([]string, error) {
	made, err := a.sealJournal()
	for _, file := range made { // a killed sealer was writing the same file, so in the same folder
		blob.RemoveDeadDrafts(blob.Dir(file))
	}
	blob.RemoveDeadDrafts(a.journalDir())
	if err != nil {
		return made, fmt.Errorf("sealing the archive %s: %w", a.Dir, err)
	}
	return made, nil
}

func (a *Archive) sealJournal() (made []string, err error) {
	journal, err := a.wholeJournal()
	if err != nil {
		return nil, err
	}
	retries := 2
	for {
		var unsealed []string
		journal, unsealed, err = a.trim(journal)
		if err != nil || len(unsealed) == 0 {
			return made, err
		}
		file, err := a.join(unsealed)
		overtaken := errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) // by another sealer
		switch {
		case err == nil:
			made = append(made, file)
		case overtaken && retries > 0:
			retries--
		default:
			return made, err
		}
	}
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

// trim removes sealed segments from the journal. It leaves the last, which keeps the head if all
// sealed files are deleted.
func (a *Archive) trim(journal []string) (left, unsealed []string, err error) {
	last, err := a.lastSealed()
	if err != nil {
		return nil, nil, err
	}
	if last.Number > 0 && !blob.IsRemote(a.Dir) { // its sealer may have been killed before it synced
		if err := blob.Sync(blob.Dir(a.sealedPath(last))); err != nil {
			return nil, nil, err
		}
	}
	for len(journal) > 0 && firstIn(journal[0]) < last.Number {
		if err := a.store.Remove(journal[0]); err != nil {
			return nil, nil, err
		}
		journal = journal[1:]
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
	listed, err := a.lastListed(records) // its file may have been deleted
	if err != nil {
		return nil, err
	}
	sealed = max(sealed, listed)
	for len(journal) > 0 && firstIn(journal[0]) <= sealed {
		journal = journal[1:]
	}
	if len(journal) == 0 {
		return nil, nil
	}
	if gaps := uncovered(span{sealed + 1, firstIn(journal[0]) - 1}, records.accepted); len(gaps) > 0 {
		return nil, a.lostSpan(gaps[0], nil)
	}
	return journal, nil
}

// join seals as many of the first segments as belong in one file.
func (a *Archive) join(journal []string) (string, error) {
	segments, err := a.firstFileOf(journal)
	if err != nil {
		return "", err
	}
	// A stray would give the file another name than the one that another sealer has given it.
	if err := a.refuseSealed(segments[0].Number, fs.ErrExist); err != nil {
		return "", err
	}
	err = a.writeSealed(a.store.Create, segments, func(w io.Writer) error {
		for i, segment := range segments {
			if segment.Size == 0 {
				continue
			}
			if err := a.copyBlocks(w, journal[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return a.sealedPath(segments[0]), err
}

// firstFileOf returns the journal's first segments, up to a full file, a gap or another day.
func (a *Archive) firstFileOf(journal []string) ([]Segment, error) {
	var segments []Segment
	var size int64
	for _, file := range journal[:min(len(journal), sealedSegments)] {
		next, err := a.lastSegment(file) // its only one
		if err != nil {
			return nil, err
		}
		if len(segments) > 0 {
			follows := next.Number == segments[len(segments)-1].Number+1
			sameDay := dayOf(a.sealedPath(next)) == dayOf(a.sealedPath(segments[0]))
			if size >= SealedBytes || !follows || !sameDay {
				break
			}
		}
		segments = append(segments, next)
		size += next.Size
	}
	return segments, nil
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
	defer c.Close()
	blocks, err := c.blocks(0)
	if err != nil {
		return err
	}
	_, err = w.Write(blocks)
	return err
}
