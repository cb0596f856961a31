package files

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"tallyline/io/parcel"
	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// Chunk is a stretch of whole records of one file.
type Chunk struct {
	Source  string
	Layout  *Layout  // nil unless the records are CSV rows
	Segment Segment  // has no number unless they are from an archive
	Overlap *Overlap // of its file, if whoever reads that knows it

	data     []byte // lines
	messages []Message
	counts   string // what positions count: line, row, record or message
	first    int64  // the position of the first record
	unquoted bool   // no cell is quoted
	tooLong  bool   // data is only the start of one record

	cells [][]byte
	text  []byte // holds the cells that had to be rewritten
	_     parcel.Apart
}

// Record is one unparsed record. It is valid until the next one is visited.
type Record struct {
	Raw       []byte
	Cells     [][]byte // of a CSV row, one for each column
	Respelled []Respelled
	Message   *Message // that it came in, if any
	Fault     error    // why it cannot be read, if that is plain already

	counts       string
	number, part int64
	_            parcel.Apart
}

// Respelled is a cell of numbers as the file has it, if that is not how Record.Cells does.
type Respelled struct {
	Column int
	Was    []byte
}

// Position says where the record stands in its file.
func (r *Record) Position() string {
	position := fmt.Sprint(r.counts, " ", r.number)
	if r.Message != nil && r.Message.ID != "" {
		position = "message " + r.Message.ID
	}
	if r.part > 0 {
		position += fmt.Sprint(", record ", r.part)
	}
	return position
}

// IsUTF8 reports whether all of the chunk is known to be valid text.
func (c *Chunk) IsUTF8() bool { return len(c.messages) == 0 && utf8.Valid(c.data) }

var errTooLong = fmt.Errorf("the record is longer than the limit of %d MB", event.MaxRecordBytes>>20)

// Each visits the chunk's records in order. An error is visit's, or a fault of the whole file.
func (c *Chunk) Each(visit func(*Record) error) error {
	record := Record{counts: c.counts, number: c.first}
	switch {
	case c.tooLong:
		record.Raw, record.Fault = c.data, errTooLong
		return visit(&record)
	case c.Layout != nil:
		return c.eachRow(&record, visit)
	}
	for i := range c.messages {
		record.Message = &c.messages[i]
		if err := eachInMessage(&record, visit); err != nil {
			return err
		}
		record.number++
	}
	for line := range bytes.Lines(c.data) {
		// Files that were joined keep their byte order marks.
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) > 0 {
			record.part = 0
			if err := visitJSON(&record, line, visit); err != nil {
				return err
			}
		}
		record.number++
	}
	return nil
}

// AppendJSON appends the record on one line. A CSV row becomes an object of its cells.
func (r *Record) AppendJSON(dst []byte, layout *Layout) []byte {
	if layout == nil {
		for line := range bytes.Lines(r.Raw) {
			dst = append(dst, bytes.TrimSpace(line)...)
		}
		return dst
	}
	for i, cell := range r.Cells {
		dst = wire.AppendQuoted(append(wire.AppendQuoted(append(dst, "{,"[min(i, 1)]), layout.Columns[i]), ':'), cell)
	}
	return append(dst, '}')
}

// LineChunk returns a chunk of some JSON Lines.
func LineChunk(lines []byte) *Chunk { return &Chunk{data: lines, counts: "line", first: 1} }
