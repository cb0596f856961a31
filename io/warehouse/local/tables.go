package local

import (
	"slices"
	"strings"

	"tallyline/schemas/tables"
)

func isFinal(table string) bool { return strings.HasPrefix(table, "final_") }

func isFast(table string) bool { return strings.HasPrefix(table, "fast_") }

// isUnbilled holds for what streams counted, and for lists of rejects.
func isUnbilled(table string) bool {
	return isFast(table) || table == tables.LateRows.Name || table == tables.RejectRows.Name
}

// expires reports whether writers delete a table's files, once the views hide their rows.
func expires(table string) bool { return slices.Contains(tables.Expiring(), table) }
