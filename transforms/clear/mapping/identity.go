package mapping

import (
	"cmp"
	"slices"
)

// IdentifiesAlike reports whether the reader gives a file's rows the kinds and ids that an
// earlier one gave them.
func (r *Reader) IdentifiesAlike(earlier *Reader, file string) bool {
	var before, now []identity
	for _, t := range earlier.tables {
		before = append(before, t.identity(file))
	}
	for _, t := range r.tables {
		// A new table takes over only the files that it names.
		if t.readsFile(file) || slices.ContainsFunc(before, func(i identity) bool { return i.name == t.name }) {
			now = append(now, t.identity(file))
		}
	}
	return slices.Equal(before, now)
}

// identity is all of a table's mapping that decides which documents it finds in a file.
type identity struct {
	name, table          string
	readsFile            bool
	kind                 string
	kindColumn, idColumn string
	idScale              int
	idIsScaled           bool
}

func (t *table) identity(file string) identity {
	scale, isScaled := t.Scales["id"]
	return identity{
		name:       t.name,
		table:      t.Table,
		readsFile:  t.readsFile(file),
		kind:       cmp.Or(t.Kind, t.Defaults["kind"]),
		kindColumn: t.column("kind"),
		idColumn:   t.column("id"),
		idScale:    scale,
		idIsScaled: isScaled,
	}
}
