package files

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"tallyline/io/parcel"
	"tallyline/schemas/property"
)

// Layout is how one CSV file is laid out, decided once from its head.
type Layout struct {
	Delimiter  byte
	HeaderLine int
	Columns    []string // spelled as the config spells them, where it names them
	Decimal    byte     // the mark that is stated, or that columns of numbers show and none contradicts; else zero

	numbers []numberColumn
	// marksShown says which decimal marks the head has in any column, whether or not the config reads it.
	marksShown func() (point, comma bool)
	width      int // the most cells that a row may have, with the empty ones that pad it
	_          parcel.Apart
}

// maxTitleRows is how far down the header may stand, unless input.csv.headerRow names it.
const maxTitleRows = 100

func openCSV(text io.Reader, head []byte, hints Hints) (chunker, error) {
	if len(head) == headBytes {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
	}
	layout, bodyOffset := findHeader(head, hints)
	if layout == nil {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(string(head)), "\n")
		return nil, fmt.Errorf("no header row names a column that the config reads; the file begins %.120q. "+
			"Add a header, or name its columns under input.fields", strings.TrimSpace(firstLine))
	}
	if err := layout.matchColumns(hints); err != nil {
		return nil, fmt.Errorf("line %d: %w", layout.HeaderLine, err)
	}
	bodyLine := 1 + bytes.Count(head[:bodyOffset], []byte{'\n'})
	layout.findPadding(head[bodyOffset:])
	if err := layout.findDecimals(head[bodyOffset:], bodyLine, hints.CSV.Decimal); err != nil {
		return nil, err
	}
	_, err := io.CopyN(io.Discard, text, int64(bodyOffset))
	return &lineChunker{text: text, layout: layout, line: int64(bodyLine)}, err
}

// findHeader takes the row and the delimiter that give the most names that the config reads. With
// no config, it takes the first that give the most cells.
func findHeader(head []byte, hints Hints) (best *Layout, bodyOffset int) {
	wanted := map[string]bool{}
	for _, name := range hints.Names {
		wanted[property.Fold(name)] = true
	}
	var row Chunk
	bestScore := 0
	for _, delimiter := range []byte(cmp.Or(hints.CSV.Delimiter, ",;\t|")) {
		for offset, line := 0, 1; offset < len(head) && line <= max(maxTitleRows, hints.CSV.HeaderRow); {
			size, lines, err := row.split(head[offset:], delimiter)
			names := map[string]bool{}
			for _, cell := range row.cells {
				if name := property.Fold(string(cell)); wanted[name] || len(wanted) == 0 && name != "" && name[0]-'0' > 9 {
					names[name] = true
				}
			}
			// Where exports were joined, a later header with a column more must not turn the rows above it into titles.
			joined := len(wanted) > 0 && bestScore > 1 && best.Delimiter == delimiter && 2*bestScore > len(names)
			offset += size
			if err == nil && len(names) > bestScore && !joined && (hints.CSV.HeaderRow == 0 || hints.CSV.HeaderRow == line) {
				best = &Layout{Delimiter: delimiter, HeaderLine: line, width: len(row.cells)}
				bestScore = len(names)
				bodyOffset = offset
				for _, cell := range row.cells {
					best.Columns = append(best.Columns, string(cell))
				}
			}
			line += lines
		}
	}
	return best, bodyOffset
}

// findPadding allows for an export that ends every row but the header with a delimiter. Where only
// some rows are wider, an unquoted delimiter has shifted their cells, as in 1,5.
func (l *Layout) findPadding(body []byte) {
	var row Chunk
	narrowest := 0
	for rows := 0; len(body) > 0 && rows < maxTitleRows; rows++ {
		size, _, err := row.split(body, l.Delimiter)
		if n := len(row.cells); err == nil && n >= len(l.Columns) && !allEmpty(row.cells) && (narrowest == 0 || n < narrowest) {
			narrowest = n
		}
		body = body[size:]
	}
	l.width = max(l.width, narrowest)
}

// matchColumns respells the columns that the config reads. An exact match comes before one that
// differs in case, spaces or punctuation.
func (l *Layout) matchColumns(hints Hints) error {
	for len(l.Columns) > 1 && l.Columns[len(l.Columns)-1] == "" {
		l.Columns = l.Columns[:len(l.Columns)-1]
	}
	header := slices.Clone(l.Columns)
	for _, name := range hints.Names {
		var exact, loose []int
		for i, column := range header {
			if column == name {
				exact = append(exact, i)
			} else if property.Fold(column) == property.Fold(name) && !slices.Contains(hints.Names, l.Columns[i]) {
				loose = append(loose, i)
			}
		}
		if len(exact) == 0 {
			exact = loose
		}
		if len(exact) == 0 && utf8.RuneCountInString(name) < len(name) && !utf8.ValidString(strings.Join(header, " ")) {
			return fmt.Errorf("the header is not UTF-8 text, so %s cannot be found in it; save the file as UTF-8", name)
		}
		if len(exact) > 1 {
			return fmt.Errorf("columns %d and %d could both be %s; rename one", exact[0]+1, exact[1]+1, name)
		}
		for _, i := range exact {
			l.Columns[i] = name
			if slices.Contains(hints.Numbers, name) {
				l.numbers = append(l.numbers, numberColumn{index: i})
			}
		}
	}
	return nil
}

// RepeatsHeader reports whether a row is the header once more, as where exports were joined. A
// header in another order is an error, because the rows below it would be misread.
func (l *Layout) RepeatsHeader(cells [][]byte) (bool, error) {
	inPlace, elsewhere := 0, 0
	for i, cell := range cells {
		name := property.Fold(strings.Trim(string(cell), "\ufeff\""))
		if i < len(l.Columns) && name == property.Fold(l.Columns[i]) {
			inPlace++
		} else if name != "" && slices.ContainsFunc(l.Columns, func(column string) bool { return property.Fold(column) == name }) {
			elsewhere++
		}
	}
	if elsewhere > 1 && inPlace+elsewhere > len(l.Columns)/2 {
		return false, fmt.Errorf("a second header orders the columns unlike line %d; split the file here", l.HeaderLine)
	}
	return inPlace == len(l.Columns), nil
}
