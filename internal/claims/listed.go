package claims

import (
	"fmt"
	"slices"
	"strings"
)

// Listed spells the first few of some names for a message, in order and each once.
func Listed(names []string, most int) string {
	names = sortedOnce(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func sortedOnce(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
