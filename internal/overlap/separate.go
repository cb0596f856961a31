package overlap

import (
	"cmp"
	"path/filepath"
	"slices"

	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/parcel"
)

// separate gives each file facts of its own. A file is its content, so that it can move. Files with
// one content in several places are twins, and are numbered in order of path.
func separate(outlines []outline) []files.File {
	byPath := parcel.Numbers(len(outlines))
	slices.SortFunc(byPath, func(a, b int) int { return cmp.Compare(outlines[a].absolute, outlines[b].absolute) })

	resolved := make([]files.File, len(outlines))
	places := map[string][]string{} // by content
	for _, i := range byPath {
		o := &outlines[i]
		resolved[i] = o.file
		if o.rows == 0 {
			continue
		}
		place := placeOf(o.absolute)
		twin := slices.Index(places[o.content], place)
		if twin < 0 {
			twin = len(places[o.content])
			places[o.content] = append(places[o.content], place)
		}
		if twin > 0 {
			notice.Printf("%s has the same content as %s. Under input.overlap: separate, both count.",
				o.file.Path, places[o.content][0])
		}
		resolved[i].Overlap = &files.Overlap{Content: o.content, Twin: twin}
	}
	return resolved
}

// placeOf is the same for a file, a link to it, and a compressed copy beside it.
func placeOf(absolute string) string {
	target, err := filepath.EvalSymlinks(absolute)
	if err != nil { // it is remote, or has gone
		target = absolute
	}
	return uncompressed(target)
}
