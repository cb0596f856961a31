package files

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"sync"
)

const stateMark = `set input.csv.decimal to "." or ","`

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

// numberColumn is a column that is read as numbers. Each has its own decimal mark, so that how it
// reads does not depend on which others are metered.
type numberColumn struct {
	index int
	mark  byte // zero if the head does not show it
}

// eachRow visits the whole rows of body, which begins on the given line.
func (l *Layout) eachRow(body []byte, line int) iter.Seq2[int, [][]byte] {
	return func(yield func(int, [][]byte) bool) {
		var row Chunk
		for len(body) > 0 {
			size, lines, err := row.split(body, l.Delimiter)
			if err == nil && len(row.cells) >= len(l.Columns) && !yield(line, row.cells) {
				return
			}
			body, line = body[size:], line+lines
		}
	}
}

// findDecimals looks for numbers that can be read in one way only, such as 1,5 or 0.125.
func (l *Layout) findDecimals(body []byte, firstLine int, stated string) error {
	if stated != "" || len(l.numbers) == 0 {
		for i := range l.numbers {
			l.Decimal = stated[0]
			l.numbers[i].mark = stated[0]
		}
		return nil
	}
	evidence := make([]string, len(l.numbers))
	shown := map[byte]bool{}
	for line, cells := range l.eachRow(body, firstLine) {
		for i := range l.numbers {
			column := &l.numbers[i]
			switch mark, _ := markOf(cells[column.index]); {
			case mark != 0 && column.mark == 0:
				column.mark = mark
				l.Decimal = mark
				shown[mark] = true
				evidence[i] = fmt.Sprintf("line %d has %q", line, cells[column.index])
			case mark != 0 && mark != column.mark:
				return fmt.Errorf(`%s but line %d has %q: %s mixes decimal points and commas. `+
					`Set input.csv.decimal to "." or ","`,
					evidence[i], line, cells[column.index], l.Columns[column.index])
			}
		}
	}
	if len(shown) > 1 {
		l.Decimal = 0
	}
	body = bytes.Clone(body)
	l.marksShown = sync.OnceValues(func() (point, comma bool) {
		for _, cells := range l.eachRow(body, firstLine) {
			for _, cell := range cells {
				mark, _ := markOf(cell)
				point = point || mark == '.'
				comma = comma || mark == ','
			}
		}
		return point, comma
	})
	return nil
}

// lentMark returns the mark that the other columns of numbers give one that shows none, or zero.
func (l *Layout) lentMark() byte {
	if point, comma := l.marksShown(); point == comma {
		return 0
	}
	return l.Decimal
}

// resolve returns the mark of a cell such as 1.234, in a column that shows none, or zero if it is in
// doubt. Another column of numbers can lift the doubt, but never turn one reading into the other.
func (l *Layout) resolve(cell []byte) byte {
	switch _, comma := l.marksShown(); {
	case l.lentMark() != 0:
		return l.lentMark()
	// Semicolons are how the locales with decimal commas delimit cells.
	case comma || l.Delimiter == ';' || slices.Contains(cell, ','):
		return 0
	default:
		return '.'
	}
}

// normaliseNumbers respells the current row's numbers with a decimal point and no grouping.
func (c *Chunk) normaliseNumbers(record *Record) error {
	for _, number := range c.Layout.numbers {
		column, mark := number.index, number.mark
		cell := c.cells[column]
		if isPlain(cell, 0) || mark == '.' && isPlain(cell, '.') {
			continue
		}
		if mark == 0 {
			var err error
			if mark, err = c.Layout.markOfCell(column, cell); err != nil {
				return err
			}
		}
		start := len(c.text)
		if fits(cell, mark) {
			c.text = appendWithPoint(c.text, cell, mark)
			c.cells[column] = c.text[start:]
		} else if mark == ',' && fits(cell, '.') {
			c.cells[column] = fmt.Appendf(nil, "%s (among decimal commas)", cell) // now no number to any meter
		}
		record.Respelled = append(record.Respelled, Respelled{column, cell})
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

// markOfCell decides the decimal mark of a cell whose column has none yet.
func (l *Layout) markOfCell(column int, cell []byte) (byte, error) {
	mark, ambiguous := markOf(cell)
	if mark != 0 && l.lentMark() != 0 && mark != l.lentMark() {
		return 0, fmt.Errorf(`%s is %q, but other columns have the other decimal mark, `+
			`so a number such as 1.250 could be misread; %s`, l.Columns[column], cell, stateMark)
	}
	if ambiguous {
		mark = l.resolve(cell)
	} else {
		mark = cmp.Or(mark, '.')
	}
	if mark == 0 {
		return 0, fmt.Errorf(`%s is %q, which could have decimals or thousands; %s`,
			l.Columns[column], cell, stateMark)
	}
	return mark, nil
}
