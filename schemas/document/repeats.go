package document

import (
	"cmp"
	"slices"
)

// Sifted divides a document's versions by whether their rows were read before. A row without a
// position ranks by when it was first read, so reading it again must not put it above a correction.
type Sifted struct {
	// Rest has the stored versions and the new ones.
	Rest []*Version
	// Repeated counts the rows that were read before.
	Repeated int
	// Returned has rows that were read before and then superseded, and now come from an unrelated
	// file. That may be an old copy, or the document may have changed back.
	Returned []*Version
}

// Sift takes the versions of one document, and the run's files by their sources.
func (r *Resolver) Sift(versions []*Version, files map[Source]File) Sifted {
	if len(versions) == 1 || len(files) == 0 {
		return Sifted{Rest: versions}
	}
	var sifted Sifted
	var stored, rows []*Version
	for _, v := range versions {
		file, isRead := files[v.Source]
		switch {
		case v.Position.Known():
		case v.Stored || v.IsWithdrawal():
			stored = append(stored, v)
		case isRead && !file.RankStated && v.Position.SnapshotAt == file.Rank:
			rows = append(rows, v)
			continue
		}
		sifted.Rest = append(sifted.Rest, v)
	}
	stored, _ = withoutWithdrawn(stored)
	if len(stored) == 0 {
		return Sifted{Rest: versions}
	}
	stored, _ = withoutOldReadings(stored)
	slices.SortFunc(rows, func(a, b *Version) int { return cmp.Compare(a.Source, b.Source) })
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].Source == rows[0].Source {
			end++
		}
		r.siftFile(&sifted, files[rows[0].Source], rows[:end], stored)
		rows = rows[end:]
	}
	return sifted
}

// siftFile takes the rows that one file has for a document.
func (r *Resolver) siftFile(sifted *Sifted, file File, rows, stored []*Version) {
	inSeries := func(v *Version) bool { return v.Source.series() == file.Source.series() }
	if file.KnownContent {
		// The content is the same, so a row that reads otherwise was mapped otherwise. It keeps its rank.
		before := latest(stored, func(v *Version) bool { return inSeries(v) && v.Position.SnapshotAt <= file.Rank })
		if !r.hasAll(rows, before) && before[0].Mapping < rows[0].Mapping {
			for _, row := range rows {
				row.Position.SnapshotAt = before[0].Position.SnapshotAt
			}
			sifted.Rest = append(sifted.Rest, rows...)
			return
		}
	}
	own := latest(stored, func(v *Version) bool { return v.Source == file.Source })
	if !file.KnownPath {
		own = latest(stored, inSeries)
	}
	if !r.hasAll(rows, own) { // the file has changed its row, if only back
		sifted.Rest = append(sifted.Rest, rows...)
		return
	}
	current := latest(stored, func(*Version) bool { return true })
	for _, row := range rows {
		r.siftRow(sifted, file, row, stored, current)
	}
}

// siftRow takes a row of a file that still has all that it had before.
func (r *Resolver) siftRow(sifted *Sifted, file File, row *Version, stored, current []*Version) {
	same := func(v *Version) bool { return r.agree(v, row) }
	sameInSeries := func(v *Version) bool { return v.Source.series() == file.Source.series() && same(v) }
	isCurrent := slices.ContainsFunc(current, same)
	isOfSeries := slices.ContainsFunc(stored, sameInSeries)
	switch {
	case !slices.ContainsFunc(stored, same),
		isCurrent && len(current) == 1 && current[0].Content != row.Content, // in its other columns
		isCurrent && len(current) > 1 && !isOfSeries:                        // it decides a conflict
		sifted.Rest = append(sifted.Rest, row)
	case !isCurrent && !isOfSeries && file.Rank > current[0].Position.SnapshotAt:
		sifted.Returned = append(sifted.Returned, row)
	default:
		sifted.Repeated++
	}
}

// latest returns those of the wanted versions that have the highest rank.
func latest(versions []*Version, wanted func(*Version) bool) []*Version {
	var found []*Version
	for _, v := range versions {
		switch {
		case !wanted(v):
		case len(found) == 0 || v.Position.SnapshotAt > found[0].Position.SnapshotAt:
			found = append(found[:0], v)
		case v.Position.SnapshotAt == found[0].Position.SnapshotAt:
			found = append(found, v)
		}
	}
	return found
}

func (r *Resolver) hasAll(rows, wanted []*Version) bool {
	for _, v := range wanted {
		if !slices.ContainsFunc(rows, func(row *Version) bool { return r.agree(row, v) }) {
			return false
		}
	}
	return true
}

// mostRemembered bounds the superseded rows by which a document's repeats are known.
const mostRemembered = 256

// rowsToRemember takes versions latest first, and returns the rows of files that Sift will need.
func (r *Resolver) rowsToRemember(all []*placed) []*Version {
	type row struct {
		content Content
		party   string
		series  uint32
	}
	var remembered []*Version
	seen := map[row]bool{}
	for _, p := range all {
		if p.Position.Known() || p.Source == Message {
			continue
		}
		key := row{p.Content, r.Party(p.Version), p.Source.series()}
		key.content.Columns = ""
		if !seen[key] && len(remembered) < mostRemembered {
			seen[key] = true
			remembered = append(remembered, p.Version)
		}
	}
	return remembered
}
