package files

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"tallyline/schemas/event"
)

var (
	errUnclosedQuote = errors.New("a quoted cell is never closed")
	errAfterQuote    = errors.New("a quoted cell has text after its closing quote; double the quotes within it")
)

func (c *Chunk) eachRow(record *Record, visit func(*Record) error) error {
	for rest := c.data; len(rest) > 0; {
		size, lines, fault := c.split(rest, c.Layout.Delimiter)
		record.Raw, rest = bytes.TrimRight(rest[:size], "\r\n"), rest[size:]
		if fault != nil || !allEmpty(c.cells) {
			if fault == nil {
				fault = c.checkWidth(size)
			}
			if record.Cells, record.Fault = c.cells, fault; fault == nil {
				if err := c.normaliseNumbers(); err != nil {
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

func allEmpty(cells [][]byte) bool {
	return !slices.ContainsFunc(cells, func(cell []byte) bool { return len(cell) > 0 })
}

// checkWidth refuses a short row, which may have been cut within its last number, and a wide one.
func (c *Chunk) checkWidth(size int) error {
	width := len(c.Layout.Columns)
	switch {
	case size > event.MaxRecordBytes:
		return errTooLong
	case len(c.cells) < width || len(c.cells) > c.Layout.width || !allEmpty(c.cells[width:]):
		return fmt.Errorf("the row has %d cells, but the header has %d", len(c.cells), width)
	}
	c.cells = c.cells[:width]
	return nil
}

// split puts the trimmed cells of data's first row in c.cells, and returns the row's length in
// bytes and in lines. A row with broken quoting ends with its line, so it cannot swallow others.
func (c *Chunk) split(data []byte, delimiter byte) (size, lines int, err error) {
	c.cells, c.text = c.cells[:0], c.text[:0]
	size = lineLength(data)
	line := data[:size]
	if bytes.IndexByte(line, '"') >= 0 {
		size, err = splitQuoted(data, delimiter, c.addCell)
		return size, bytes.Count(data[:size], []byte{'\n'}), err
	}
	for {
		end := bytes.IndexByte(line, delimiter)
		if end < 0 {
			c.cells = append(c.cells, trim(line))
			return size, 1, nil
		}
		c.cells, line = append(c.cells, trim(line[:end])), line[end+1:]
	}
}

func (c *Chunk) addCell(cell []byte, hasDoubledQuotes bool) {
	if hasDoubledQuotes {
		cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
	}
	c.cells = append(c.cells, trim(cell))
}

func trim(cell []byte) []byte {
	if n := len(cell); n == 0 || cell[0]-'!' < '~'-'!' && cell[n-1]-'!' < '~'-'!' {
		return cell
	}
	return bytes.TrimSpace(cell)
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
		for at < len(data) && data[at] == ' ' && delimiter != ' ' {
			at++
		}
		start, end, doubled := at, 0, false
		if at < len(data) && data[at] == '"' {
			start++
			if end, doubled = closingQuote(data[:min(len(data), event.MaxRecordBytes)], start); end < 0 {
				return lineLength(data), errUnclosedQuote
			}
			for at = end + 1; at < len(data) && data[at] != delimiter && data[at] != '\n'; at++ {
				if data[at] != ' ' && data[at] != '\r' {
					return lineLength(data), errAfterQuote
				}
			}
		} else {
			for at < len(data) && data[at] != delimiter && data[at] != '\n' {
				at++
			}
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

func closingQuote(data []byte, at int) (end int, doubled bool) {
	for at < len(data) {
		offset := bytes.IndexByte(data[at:], '"')
		if offset < 0 {
			break
		}
		if at += offset; at+1 == len(data) || data[at+1] != '"' {
			return at, doubled
		}
		at, doubled = at+2, true
	}
	return -1, false
}
