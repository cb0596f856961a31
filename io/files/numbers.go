package files

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// A spreadsheet's number has one decimal mark, and may group its thousands with the other mark,
// a space or an apostrophe.
var spellings = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^[-+−]?(\d*|[1-9]\d{0,2}([, '’\x{a0}\x{202f}]\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`),
	',': regexp.MustCompile(`^[-+−]?(\d*|[1-9]\d{0,2}([. '’\x{a0}\x{202f}]\d{3})+)(,\d*)?([eE][-+]?\d+)?$`),
}

// isPlain reports whether the cell is digits, with at most a sign and the given decimal mark.
func isPlain(cell []byte, mark byte) bool {
	marks := 0
	for _, c := range cell {
		if c == mark {
			marks++
		} else if c-'0' > 9 && c != '-' {
			return false
		}
	}
	return marks <= 1
}

func fits(cell []byte, mark byte) bool { return isPlain(cell, mark) || spellings[mark].Match(cell) }

// markOf returns the only decimal mark with which the cell is a number, or zero.
func markOf(cell []byte) (mark byte, ambiguous bool) {
	if !bytes.ContainsAny(cell, ".,") {
		return 0, false
	}
	switch point, comma := fits(cell, '.'), fits(cell, ','); {
	case point && !comma:
		return '.', false
	case comma && !point:
		return ',', false
	default:
		return 0, point
	}
}

// findDecimal looks for numbers that can be read in one way only, such as 1,5 or 0.125.
func (l *Layout) findDecimal(body []byte, line int) error {
	var row Chunk
	var evidence string
	for len(body) > 0 && len(l.numbers) > 0 {
		size, lines, err := row.split(body, l.Delimiter)
		for _, column := range l.numbers {
			if err != nil || len(row.cells) < len(l.Columns) {
				break
			}
			mark, _ := markOf(row.cells[column])
			switch {
			case mark != 0 && l.Decimal == 0:
				l.Decimal, evidence = mark, fmt.Sprintf("line %d has %q", line, row.cells[column])
			case mark != 0 && mark != l.Decimal:
				return fmt.Errorf(`%s but line %d has %q: the file mixes decimal points and commas. Set input.csv.decimal to "." or ","`,
					evidence, line, row.cells[column])
			}
		}
		body, line = body[size:], line+lines
	}
	return nil
}

// normaliseNumbers respells the current row's numbers with a decimal point and no grouping.
func (c *Chunk) normaliseNumbers() error {
	for _, column := range c.Layout.numbers {
		cell, mark := c.cells[column], c.Layout.Decimal
		if isPlain(cell, 0) || mark == '.' && isPlain(cell, '.') {
			continue
		}
		if mark == 0 {
			var ambiguous bool
			// Semicolons are how the locales with decimal commas delimit cells.
			if mark, ambiguous = markOf(cell); ambiguous && (c.Layout.Delimiter == ';' || slices.Contains(cell, ',')) {
				return fmt.Errorf(`%s is %q, which could have decimals or thousands; set input.csv.decimal to "." or ","`,
					c.Layout.Columns[column], cell)
			}
		}
		if mark == 0 {
			mark = '.'
		}
		start := len(c.text)
		if fits(cell, mark) {
			c.text = appendWithPoint(c.text, cell, mark)
			c.cells[column] = c.text[start:]
		} else if mark == ',' && fits(cell, '.') {
			c.cells[column] = fmt.Appendf(nil, "%s (among decimal commas)", cell) // now no number to any meter
		}
	}
	return nil
}

func appendWithPoint(dst, cell []byte, mark byte) []byte {
	for _, r := range string(cell) {
		switch {
		case r == rune(mark):
			dst = append(dst, '.')
		case r == '−':
			dst = append(dst, '-')
		case '0' <= r && r <= '9' || r == '-' || r == '+' || r == 'e' || r == 'E':
			dst = append(dst, byte(r))
		}
	}
	return dst
}
