package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/io/files"
)

// Coverage says, for each file and each property that a table maps without a default, whether any
// row of the file has it. JSON and Parquet leave out nulls, so only a whole file shows that a
// mapping is misspelt. The key is the complaint to make if no row has.
type Coverage map[string]bool

// note records the columns of a binding. It is called for each row, but works only for the first.
func (c Coverage) note(b *binding, chunk *files.Chunk) {
	if c != nil && !b.noted {
		c.add(b, chunk)
	}
}

func (c Coverage) add(b *binding, chunk *files.Chunk) {
	b.noted = true
	file := chunk.Source
	if chunk.Segment.Number > 0 { // its files may hold only a few messages, so they count as one
		file = "the archive"
	}
	for field := range b.Fields {
		if _, hasDefault := b.Defaults[field]; hasDefault {
			continue
		}
		complaint := fmt.Sprintf("no row of %s has the property %s, which settlement.tables.%s.fields.%s names",
			file, b.column(field), b.name, field)
		c[complaint] = c[complaint] || !slices.Contains(b.missing, field)
	}
}

// Merge adds what other rows have shown.
func (c Coverage) Merge(other Coverage) {
	for complaint, found := range other {
		c[complaint] = c[complaint] || found
	}
}

// Check refuses a mapping that finds nothing in a file. A misspelt status would make failed
// payments count as paid.
func (c Coverage) Check() error {
	const mostNamed = 5
	complaints := slices.Sorted(maps.Keys(c))
	complaints = slices.DeleteFunc(complaints, func(complaint string) bool { return c[complaint] })
	if len(complaints) == 0 {
		return nil
	}
	named := strings.Join(complaints[:min(len(complaints), mostNamed)], "; ")
	return fmt.Errorf(`%s; correct the mapping or, if the field may be absent, give it a default such as ""`, named)
}
