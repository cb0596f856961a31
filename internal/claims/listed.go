package claims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Listed spells the first few of some names for a message, in order and each once.
func Listed(names []string, most int) string {
	names = SortedOnce(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// SortedOnce returns some values in order, each once.
func SortedOnce[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
