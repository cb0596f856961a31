package document

import "slices"

// rowPlace is what two readings of one row share, whatever their mappings.
type rowPlace struct {
	position Position
	source   Source
	deletion bool
}

func placeOfRow(v *Version) rowPlace {
	place := rowPlace{position: v.Position, deletion: v.endsRow()}
	if v.Position.Known() { // else its rank tells it from the rows of other runs
		place.source = v.Source
	}
	return place
}

// withoutOldReadings drops the versions whose rows a later mapping has read otherwise. It also
// returns the readings that replaced them, which must be stored even if another version says the same.
func withoutOldReadings(versions []*Version) (rest, replacements []*Version) {
	if !slices.ContainsFunc(versions, func(v *Version) bool { return v.Mapping != versions[0].Mapping }) {
		return versions, nil
	}
	newest := map[rowPlace][]*Version{}
	for _, v := range versions {
		place := placeOfRow(v)
		switch known := newest[place]; {
		case len(known) == 0 || v.Mapping > known[0].Mapping:
			newest[place] = []*Version{v}
		case v.Mapping == known[0].Mapping:
			newest[place] = append(known, v)
		}
	}
	for _, v := range versions {
		readings := newest[placeOfRow(v)]
		sameContent := func(reading *Version) bool { return reading.Content == v.Content }
		if v.Mapping == readings[0].Mapping || slices.ContainsFunc(readings, sameContent) {
			rest = append(rest, v)
		} else if !slices.Contains(replacements, readings[0]) {
			replacements = append(replacements, readings[:min(len(readings), mostTies)]...)
		}
	}
	return rest, replacements
}
