package files

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"tallyline/schemas/event"
)

// lineChunker cuts JSON Lines and CSV text at the ends of records.
type lineChunker struct {
	text   io.Reader
	layout *Layout
	line   int64  // of the next record
	carry  []byte // read, but past the last cut
	ended  bool
}

func (l *lineChunker) next(c *Chunk) error {
	c.Layout = l.layout
	c.counts = "line"
	c.first = l.line
	c.data = append(c.data, l.carry...)
	for size := chunkBytes; ; size *= 2 {
		if err := l.fill(c, size); err != nil {
			return err
		}
		if len(c.data) == 0 {
			return io.EOF
		}
		if cut := l.cut(c.data); cut > 0 {
			l.carry = append(l.carry[:0], c.data[cut:]...)
			c.data = c.data[:cut]
			l.line += int64(bytes.Count(c.data, []byte{'\n'}))
			return nil
		}
		if len(c.data) > event.MaxRecordBytes {
			return l.skipLongLine(c)
		}
	}
}

func (l *lineChunker) fill(c *Chunk, size int) error {
	c.data = slices.Grow(c.data, max(0, size-len(c.data)))
	for !l.ended && len(c.data) < size {
		n, err := l.text.Read(c.data[len(c.data):size])
		c.data = c.data[:len(c.data)+n]
		l.ended = err == io.EOF
		if err != nil && !l.ended {
			return err
		}
	}
	return nil
}

// cut returns the length of the whole records at the start of data.
func (l *lineChunker) cut(data []byte) int {
	if l.ended {
		return len(data)
	}
	read := len(data)
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	if l.layout == nil {
		return len(data)
	}
	// Only a quoted cell can hold a line break, so only lines with quotes need a closer look.
	for cut := 0; ; {
		quote := bytes.IndexByte(data[cut:], '"')
		if quote < 0 {
			return len(data)
		}
		cut += bytes.LastIndexByte(data[cut:cut+quote], '\n') + 1
		size, err := splitQuoted(data[cut:], l.layout.Delimiter, nil)
		if err == errUnclosedQuote && read-cut < event.MaxRecordBytes {
			return cut
		}
		cut += size
	}
}

// skipLongLine turns a line past the limit into one reject. It gives up on the file soon after,
// so that a compression bomb is refused quickly.
func (l *lineChunker) skipLongLine(c *Chunk) error {
	const kept, patience = 1 << 10, 10 * event.MaxRecordBytes
	for skipped := len(c.data); skipped < patience; skipped += chunkBytes {
		c.data = c.data[:kept]
		if err := l.fill(c, kept+chunkBytes); err != nil {
			return err
		}
		if _, rest, found := bytes.Cut(c.data[kept:], []byte{'\n'}); found || l.ended {
			l.carry = append(l.carry[:0], rest...)
			l.line++
			c.data, c.tooLong = c.data[:kept], true
			return nil
		}
	}
	return fmt.Errorf("line %d: %w", l.line, errTooLong)
}
