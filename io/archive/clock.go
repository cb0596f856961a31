package archive

import (
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/io/notice"
)

// clockSkew is how far the clocks of the machines that share an archive may differ.
const clockSkew = 2 * time.Minute

// Ahead reports whether a time, in Unix nanoseconds, can only have come from another clock than now's.
func Ahead(nanos int64, now time.Time) bool { return nanos > now.Add(clockSkew).UnixNano() }

func formatTime(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.RFC3339) }

// CheckClock fails with a Fault if the archive claims to be complete up to a time that has not come.
func (a *Archive) CheckClock(now time.Time) error {
	head, err := a.Head()
	if err != nil || !Ahead(head.Mark, now) {
		return err
	}
	return Fault{
		Path: a.Dir,
		Problem: fmt.Sprintf("it claims to be complete through %s, but this machine's clock shows %s",
			formatTime(head.Mark), formatTime(now.UnixNano())),
		Repair: "if this clock is wrong, set it. If the stream's was, start the stream again with the right one, " +
			"or stop it and run `tallyline verify --archive " + a.Dir + " --accept-loss`. Either takes the claim back",
	}
}

// Rewind takes back the marks that a stream wrote while its clock was ahead, and keeps all messages. Those
// segments then add nothing to what is complete. No stream may be writing. If it is killed, call it again.
func (a *Archive) Rewind(now time.Time) error {
	head, err := a.Head()
	if err != nil || !Ahead(head.Mark, now) {
		return err
	}
	if _, err := a.Seal(); err != nil {
		return err
	}
	paths, last, err := a.filesAhead(now)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return a.CheckClock(now)
	}
	retimed := make([][]Segment, len(paths))
	for i, file := range paths {
		if retimed[i], err = a.retime(file, last, now); err != nil {
			return err
		}
		last = retimed[i][len(retimed[i])-1]
	}
	if Ahead(last.Newest, now) { // Pub/Sub's clock agrees with the marks
		return fmt.Errorf("%s has a message that was published at %s, but this machine's clock shows %s; "+
			"set the clock, or if it is right, give the stream a new --archive",
			a.Dir, formatTime(last.Newest), formatTime(now.UnixNano()))
	}
	if err := a.store.Remove(a.journalPath(last.Number)); err != nil { // a copy of the last sealed segment
		return err
	}
	for i, file := range paths {
		if err := a.rewrite(file, retimed[i]); err != nil {
			return err
		}
	}
	notice.Printf("The archive claimed to be complete through %s, so a stream's clock was ahead. "+
		"That claim is taken back, and no message is lost.", formatTime(head.Mark))
	return nil
}

// filesAhead returns the sealed files that have a mark after now, in order, and the segment before them.
func (a *Archive) filesAhead(now time.Time) (paths []string, before Segment, err error) {
	for file, err := range a.Backward() {
		if err != nil {
			return nil, Segment{}, err
		}
		last, err := a.lastSegment(file.Path)
		if err != nil {
			return nil, Segment{}, err
		}
		if last.Mark > now.UnixNano() {
			paths = slices.Insert(paths, 0, file.Path)
		} else if len(paths) == 0 || file.First < firstIn(paths[0]) { // else a killed Rewind wrote it
			return paths, last, nil
		}
	}
	return paths, Segment{}, nil
}

// retime returns a file's segments as a stream would have written them that had no watermark past now.
func (a *Archive) retime(file string, before Segment, now time.Time) ([]Segment, error) {
	c, err := a.openContainer(file)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	segments := slices.Clone(c.segments)
	for i := range segments {
		s := &segments[i]
		if s.Mark > now.UnixNano() {
			published, err := c.lastPublished(i)
			if err != nil {
				return nil, err
			}
			times := before.next(0, published)
			s.From = times.From
			s.Mark = times.Mark
			s.Since = times.Since
			s.Newest = times.Newest
		}
		before = *s
	}
	return segments, nil
}

// rewrite gives a sealed file other segment times, and the name that follows from them.
func (a *Archive) rewrite(file string, segments []Segment) error {
	c, err := a.openContainer(file)
	if err != nil {
		return err
	}
	defer c.Close()
	renamed := a.sealedPath(segments[0])
	for _, name := range []string{file, renamed} {
		if err := a.forget(name); err != nil {
			return err
		}
	}
	blocks := io.NewSectionReader(c, c.offset(0), c.Size()-c.offset(0))
	err = a.writeSealed(a.store.Replace, segments, blob.From(blocks))
	if err != nil || renamed == file {
		return err
	}
	if err := a.store.Remove(file); err != nil {
		return err
	}
	_ = a.store.Remove(blob.Dir(file)) // which works once the folder is empty
	_ = a.store.Remove(a.manifestPath(dayOf(file)))
	return nil
}

// forget removes what the index and the manifest know of a file.
func (a *Archive) forget(file string) error {
	kinds, err := a.store.List(blob.Join(a.Dir, indexFolder))
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if !kind.IsDir {
			continue
		}
		if err := a.store.Remove(a.IndexPath(path.Base(kind.Path), file)); err != nil {
			return err
		}
	}
	entry, err := manifest.Lookup(file)
	if entry == nil {
		return err
	}
	return entry.Remove()
}
