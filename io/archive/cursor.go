package archive

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"tallyline/io/files"
)

// Cursor reads segments, wherever they are by then. It is not safe for concurrent use.
type Cursor struct {
	archive *Archive
	open    *container
}

// NewCursor returns a cursor, which is quickest when it reads in order.
func (a *Archive) NewCursor() *Cursor { return &Cursor{archive: a} }

// Read returns the first segment from the given number on, which is a later one if files have been
// deleted, and its messages. The number must not be past the head.
func (c *Cursor) Read(number int64) (Segment, *files.Reader, error) {
	if c.open == nil || number < c.open.segments[0].Number || number > c.open.segments[len(c.open.segments)-1].Number {
		c.Close()
		var err error
		if c.open, err = c.find(number); err != nil {
			return Segment{}, nil, err
		}
	}
	index := int(max(0, number-c.open.segments[0].Number))
	header, err := c.archive.header(nil)
	if err != nil {
		return Segment{}, nil, err
	}
	blocks, err := c.open.blocks(index)
	if err != nil {
		c.Close()
		return Segment{}, nil, err
	}
	messages, err := files.OpenMessages(c.archive.Dir, io.MultiReader(bytes.NewReader(header), bytes.NewReader(blocks)))
	return c.open.segments[index], messages, err
}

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
	if len(journal) > 0 {
		later = journal[0]
	}
	for file, err := range c.archive.Backward() {
		if err != nil {
			return nil, err
		}
		if file.First > number {
			later = file.Path
			continue
		}
		if found, err = openContainer(file.Path); err != nil || found.segments[len(found.segments)-1].Number >= number {
			return found, err
		}
		_ = found.Close() // it was only read
		break
	}
	return openContainer(later)
}

// Close releases the cursor's file. It can be used again.
func (c *Cursor) Close() {
	if c.open != nil {
		_ = c.open.Close() // it was only read
		c.open = nil
	}
}
