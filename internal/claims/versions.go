package claims

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// Versions knows which contents were made by appending to which. By digest, it has the earlier
// contents that each was found to begin with.
type Versions map[string][]files.Prefix

// VersionsOf returns what runs have recorded.
func VersionsOf(sources []tables.Source) Versions {
	versions := Versions{}
	for _, source := range sources {
		if source.Extends == nil {
			continue
		}
		for spelled := range strings.SplitSeq(*source.Extends, ",") {
			digest, bytes, _ := strings.Cut(spelled, ":")
			size, _ := strconv.ParseInt(bytes, 10, 64) // as Spell wrote it
			versions.Add(source.Digest, files.Prefix{Digest: digest, Size: size})
		}
	}
	return versions
}

// Add notes that a content begins with an earlier one.
func (v Versions) Add(digest string, earlier files.Prefix) {
	if !slices.Contains(v[digest], earlier) {
		v[digest] = append(v[digest], earlier)
	}
}

// Spell returns the column Extends of a content.
func (v Versions) Spell(digest string) *string {
	var spelled []string
	for _, earlier := range v[digest] {
		spelled = append(spelled, fmt.Sprint(earlier.Digest, ":", earlier.Size))
	}
	return tables.Optional(strings.Join(spelled, ","))
}

// Before returns all earlier contents that one begins with, however often it has grown.
func (v Versions) Before(digest string) []files.Prefix {
	all := slices.Clone(v[digest])
	for i := 0; i < len(all); i++ {
		for _, earlier := range v[all[i].Digest] {
			if !slices.Contains(all, earlier) {
				all = append(all, earlier)
			}
		}
	}
	return all
}

// Include adds a content to a set of digests, with the earlier ones that it holds.
func (v Versions) Include(digests map[string]bool, digest string) {
	digests[digest] = true
	for _, earlier := range v.Before(digest) {
		digests[earlier.Digest] = true
	}
}
