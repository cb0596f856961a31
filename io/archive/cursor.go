package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"tallyline/io/archive/manifest"
	"tallyline/io/files"
	"tallyline/io/notice"
)

// Cursor reads segments, wherever they are by then. It is not safe for concurrent use.
type Cursor struct {
	archive *Archive
	open    *container
}

// NewCursor returns a cursor, which is quickest when it reads in order.
func (a *Archive) NewCursor() *Cursor { return &Cursor{archive: a} }

// Read returns the first segment from the given number on, and its messages. That is a later one only if
// the archive was pruned, or a loss accepted. The number must not be past the head.
func (c *Cursor) Read(number int64) (Segment, *files.Reader, error) {
	segment, messages, err := c.read(number)
	if err == nil && segment.Number != number {
		err = c.archive.Check()
	}
	if err != nil {
		c.Close()
	}
	if errors.As(err, new(Fault)) {
		err = notice.Permanent(err)
	}
	return segment, messages, err
}

func (c *Cursor) read(number int64) (Segment, *files.Reader, error) {
	if c.open == nil || number < c.open.segments[0].Number || number > c.open.last().Number {
		if err := c.seek(number); err != nil {
			return Segment{}, nil, err
		}
	}
	index := int(max(0, number-c.open.segments[0].Number))
	messages, err := c.open.messages(index)
	return c.open.segments[index], messages, err
}

// seek opens the file of a segment. One without checksums of its own is checked against the manifest.
func (c *Cursor) seek(number int64) (err error) {
	c.Close()
	c.open, err = c.find(number)
	if err != nil || c.open.summed {
		return err
	}
	_, err = manifest.Measure(c.open.path, 0)
	return err
}

// find opens the file that has a segment, or else the next one that there is.
func (c *Cursor) find(number int64) (*container, error) {
	found, err := c.archive.openUnsealed(number)
	if !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	journal, err := c.archive.numbered(c.archive.journalDir())
	if err != nil {
		return nil, err
	}
	var later string
	if i := slices.IndexFunc(journal, func(file string) bool { return firstIn(file) > number }); i >= 0 {
		later = journal[i]
	}
	for file, err := range c.archive.Backward() {
		if err != nil {
			return nil, err
		}
		if file.First > number {
			later = file.Path
			continue
		}
		found, err := c.archive.openContainer(file.Path)
		if err != nil || found.last().Number >= number {
			return found, err
		}
		_ = found.Close() // it was only read
		break
	}
	if later == "" {
		return nil, cmp.Or(c.archive.Check(), fmt.Errorf("segment %d: %w", number, fs.ErrNotExist))
	}
	return c.archive.openContainer(later)
}

// Close releases the cursor's file. It can be used again.
func (c *Cursor) Close() {
	if c.open != nil {
		_ = c.open.Close() // it was only read
		c.open = nil
	}
}
