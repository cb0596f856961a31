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
			score := countNames(row.cells, wanted)
			// Where exports were joined, a later header with a column more must not turn the rows above it
			// into titles.
			joined := len(wanted) > 0 && bestScore > 1 && best.Delimiter == delimiter && 2*bestScore > score
			allowed := hints.CSV.HeaderRow == 0 || hints.CSV.HeaderRow == line
			offset += size
			if err == nil && score > bestScore && allowed && !joined {
				best = &Layout{Delimiter: delimiter, HeaderLine: line, width: len(row.cells)}
				bestScore = score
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

// countNames counts the different cells that are wanted names. If none are wanted, any that does not
// begin with a digit is a name.
func countNames(cells [][]byte, wanted map[string]bool) int {
	names := map[string]bool{}
	for _, cell := range cells {
		name := property.Fold(string(cell))
		couldBeName := name != "" && (name[0] < '0' || name[0] > '9')
		if wanted[name] || len(wanted) == 0 && couldBeName {
			names[name] = true
		}
	}
	return len(names)
}

// findPadding allows for an export that ends every row but the header with a delimiter. Where only
// some rows are wider, an unquoted delimiter has shifted their cells, as in 1,5.
func (l *Layout) findPadding(body []byte) {
	var row Chunk
	narrowest := 0
	for rows := 0; len(body) > 0 && rows < maxTitleRows; rows++ {
		size, _, err := row.split(body, l.Delimiter)
		isFull := err == nil && len(row.cells) >= len(l.Columns) && !allEmpty(row.cells)
		if isFull && (narrowest == 0 || len(row.cells) < narrowest) {
			narrowest = len(row.cells)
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
		found := l.columnsNamed(name, header, hints.Names)
		if len(found) == 0 && utf8.RuneCountInString(name) < len(name) && !utf8.ValidString(strings.Join(header, " ")) {
			return fmt.Errorf("the header is not UTF-8 text, so %s cannot be found in it; save the file as UTF-8", name)
		}
		if len(found) > 1 {
			return fmt.Errorf("columns %d and %d could both be %s; rename one", found[0]+1, found[1]+1, name)
		}
		for _, i := range found {
			l.Columns[i] = name
			if slices.Contains(hints.Numbers, name) {
				l.numbers = append(l.numbers, numberColumn{index: i})
			}
		}
	}
	return nil
}

// columnsNamed leaves out the loose matches that another of the wanted names has taken.
func (l *Layout) columnsNamed(name string, header, wanted []string) []int {
	var exact, loose []int
	for i, column := range header {
		if column == name {
			exact = append(exact, i)
		} else if property.Fold(column) == property.Fold(name) && !slices.Contains(wanted, l.Columns[i]) {
			loose = append(loose, i)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return loose
}

// RepeatsHeader reports whether a row is the header once more, as where exports were joined. A
// header in another order is an error, because the rows below it would be misread.
func (l *Layout) RepeatsHeader(cells [][]byte) (bool, error) {
	inPlace, elsewhere := 0, 0
	for i, cell := range cells {
		name := property.Fold(strings.Trim(string(cell), "\ufeff\""))
		isNamed := func(column string) bool { return property.Fold(column) == name }
		if i < len(l.Columns) && name == property.Fold(l.Columns[i]) {
			inPlace++
		} else if name != "" && slices.ContainsFunc(l.Columns, isNamed) {
			elsewhere++
		}
	}
	if elsewhere > 1 && inPlace+elsewhere > len(l.Columns)/2 {
		return false, fmt.Errorf("a second header orders the columns unlike line %d; split the file here", l.HeaderLine)
	}
	return inPlace == len(l.Columns), nil
}
