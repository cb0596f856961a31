package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"tallyline/schemas/event"
)

var (
	errUnclosedQuote = errors.New("a quoted cell is never closed")
	errAfterQuote    = errors.New("a quoted cell has text after its closing quote; double the quotes within it")
)

func (c *Chunk) eachRow(record *Record, visit func(*Record) error) error {
	c.unquoted = bytes.IndexByte(c.data, '"') < 0
	for rest := c.data; len(rest) > 0; {
		size, lines, fault := c.split(rest, c.Layout.Delimiter)
		record.Raw = withoutLineEnd(rest[:size])
		rest = rest[size:]
		if fault != nil || !allEmpty(c.cells) {
			if fault == nil {
				fault = c.checkWidth(size)
			}
			record.Cells = c.cells
			record.Respelled = record.Respelled[:0]
			record.Fault = fault
			if fault == nil {
				if err := c.normaliseNumbers(record); err != nil {
					return fmt.Errorf("%s, %s: %w", c.Source, record.Position(), err)
				}
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		record.number += int64(lines)
	}
	return nil
}

func withoutLineEnd(line []byte) []byte {
	for n := len(line); n > 0 && (line[n-1] == '\n' || line[n-1] == '\r'); n-- {
		line = line[:n-1]
	}
	return line
}

func allEmpty(cells [][]byte) bool {
	for _, cell := range cells {
		if len(cell) > 0 {
			return false
		}
	}
	return true
}

// checkWidth refuses a short row, which may have been cut within its last number, and a wide one.
func (c *Chunk) checkWidth(size int) error {
	width := len(c.Layout.Columns)
	switch {
	case size > event.MaxRecordBytes:
		return errTooLong
	case len(c.cells) > event.MaxValues:
		return fmt.Errorf("the row has more than the limit of %d cells", event.MaxValues)
	case len(c.cells) < width || len(c.cells) > c.Layout.width || !allEmpty(c.cells[width:]):
		return fmt.Errorf("the row has %d cells, but the header has %d", len(c.cells), width)
	}
	c.cells = c.cells[:width]
	return nil
}

// split puts the trimmed cells of data's first row in c.cells, and returns the row's length in
// bytes and in lines. A row with broken quoting ends with its line, so it cannot swallow others.
//
//go:noinline // its loop would not keep to registers
func (c *Chunk) split(data []byte, delimiter byte) (size, lines int, err error) {
	c.cells, c.text = c.cells[:0], c.text[:0]
	size = lineLength(data)
	line := withoutLineEnd(data[:size])
	if !c.unquoted && bytes.IndexByte(line, '"') >= 0 {
		size, err = splitQuoted(data, delimiter, c.addCell)
		return size, bytes.Count(data[:size], []byte{'\n'}), err
	}
	cells, start := c.cells, 0
	for at := 0; at < len(line) && len(cells) <= event.MaxValues; at += blockBytes {
		found := placesOf(delimiter, data[at:])
		if left := len(line) - at; left < blockBytes {
			found &= 1<<left - 1
		}
		for ; found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)
			cell := line[start:end]
			start = end + 1
			if !isTrimmed(cell) {
				cell = bytes.TrimSpace(cell)
			}
			cells = append(cells, cell)
		}
	}
	c.cells = append(cells, bytes.TrimSpace(line[start:]))
	return size, 1, nil
}

const blockBytes = 64

// placesOf returns a bit for each of the first 64 bytes of data that is c. Cells are too short for a
// search of their own to pay.
func placesOf(c byte, data []byte) (places uint64) {
	const ones, low7, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	if len(data) < blockBytes {
		data = append(make([]byte, 0, blockBytes), data...)
	}
	block := (*[blockBytes]byte)(data[:blockBytes])
	pattern := ones * uint64(c)
	in := func(at int) uint64 {
		word := binary.LittleEndian.Uint64(block[at:]) ^ pattern
		return ^((word&low7 + low7) | word | low7) >> 7 * gather >> 56 << at
	}
	return in(0) | in(8) | in(16) | in(24) | in(32) | in(40) | in(48) | in(56)
}

func (c *Chunk) addCell(cell []byte, hasDoubledQuotes bool) {
	if len(c.cells) > event.MaxValues {
		return
	}
	if hasDoubledQuotes {
		cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
	}
	c.cells = append(c.cells, bytes.TrimSpace(cell))
}

func isTrimmed(cell []byte) bool {
	return len(cell) == 0 || cell[0]-'!' < '~'-'!' && cell[len(cell)-1]-'!' < '~'-'!'
}

func lineLength(data []byte) int {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1
	}
	return len(data)
}

// splitQuoted walks one row in which cells may be quoted. cell is optional.
func splitQuoted(data []byte, delimiter byte, cell func(text []byte, hasDoubledQuotes bool)) (size int, err error) {
	for at := 0; ; at++ {
		at = afterSpaces(data, at, delimiter)
		start, end := at, 0
		doubled := false
		if at < len(data) && data[at] == '"' {
			start++
			end, doubled = closingQuote(data[:min(len(data), event.MaxRecordBytes)], start)
			if end < 0 {
				return lineLength(data), errUnclosedQuote
			}
			at = cellEnd(data, end+1, delimiter)
			if at > end+1 && len(bytes.Trim(data[end+1:at], " \r")) > 0 {
				return lineLength(data), errAfterQuote
			}
		} else {
			at = cellEnd(data, at, delimiter)
			end = at
		}
		if cell != nil {
			cell(data[start:end], doubled)
		}
		if at == len(data) || data[at] == '\n' {
			return min(at+1, len(data)), nil
		}
	}
}

func afterSpaces(data []byte, at int, delimiter byte) int {
	for at < len(data) && data[at] == ' ' && delimiter != ' ' {
		at++
	}
	return at
}

func cellEnd(data []byte, at int, delimiter byte) int {
	for at < len(data) && data[at] != delimiter && data[at] != '\n' {
		at++
	}
	return at
}

func closingQuote(data []byte, at int) (end int, doubled bool) {
	for at < len(data) {
		offset := bytes.IndexByte(data[at:], '"')
		if offset < 0 {
			break
		}
		at += offset
		if at+1 == len(data) || data[at+1] != '"' {
			return at, doubled
		}
		at, doubled = at+2, true
	}
	return -1, false
}
