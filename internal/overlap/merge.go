package overlap

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/transforms/decode"
)

// rowsAtOnce bounds the memory of a comparison, at 24 bytes a row. More rows take more readings.
const rowsAtOnce = 16 << 20

// checkMerge fails if two files may be two sources or two versions of one export, since the numbers
// then differ. That is so if they share some rows of their common span but not all, or if they share
// none but have rows that differ only in a metered value. Other files that share no row, such as
// those of two tenants or of servers that name themselves, both count.
func checkMerge(ctx context.Context, read rowReader, outlines []outline, atOnce int64) error {
	suspects := overlapping(outlines)
	blind := read
	blind.ignoreValues = true
	alike, err := compare(ctx, blind, suspects, atOnce)
	if err != nil || len(alike.shared) == 0 { // equal rows are alike too
		return err
	}
	equal, err := compare(ctx, read, suspects, atOnce)
	if err != nil {
		return err
	}
	return equal.verdict(alike.sharedByPair())
}

// compare counts the rows that files share. It holds about atOnce rows in memory.
func compare(ctx context.Context, read rowReader, outlines []outline, atOnce int64) (*comparison, error) {
	c := &comparison{outlines: outlines, shared: map[string]int64{}}
	var rows int64
	for _, o := range outlines {
		c.edges = append(c.edges, o.span.From, o.span.To)
		c.rows = append(c.rows, map[int]int64{})
		rows += o.rows
	}
	c.edges = claims.SortedOnce(c.edges)
	parts := uint64((rows + atOnce - 1) / atOnce)
	for part := range parts {
		inPart := func(f event.Fingerprint) bool { return f.Lo%parts == part }
		if err := c.add(ctx, read, inPart); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// overlapping returns, in order of their start, the files whose span meets another's. Of copies it
// keeps one.
func overlapping(outlines []outline) []outline {
	sorted := slices.DeleteFunc(slices.Clone(outlines), func(o outline) bool { return o.rows == 0 })
	slices.SortFunc(sorted, func(a, b outline) int {
		return cmp.Or(cmp.Compare(a.span.From, b.span.From), cmp.Compare(a.content, b.content))
	})
	sorted = slices.CompactFunc(sorted, func(a, b outline) bool { return a.content == b.content })

	var found []outline
	var reached int64
	for i, o := range sorted {
		meetsNext := i+1 < len(sorted) && sorted[i+1].span.From < o.span.To
		if o.span.From < reached || meetsNext {
			found = append(found, o)
		}
		reached = max(reached, o.span.To)
	}
	return found
}

// comparison counts what files share. Files are known by their index in outlines.
type comparison struct {
	outlines []outline
	// edges is the starts and ends of all files' spans, in order. They cut time into stretches, of
	// which any common span is made.
	edges []int64
	// rows holds, for each file, its number of rows in each stretch.
	rows []map[int]int64
	// shared holds, for each set of files, the number of rows that just those have. A set is the
	// indexes in order, four bytes each.
	shared map[string]int64
}

type fileRow struct {
	fingerprint event.Fingerprint
	file        uint32
}

// stretchOf returns the number of edges up to an instant.
func (c *comparison) stretchOf(instant int64) int {
	stretch, _ := slices.BinarySearch(c.edges, instant+1)
	return stretch
}

// add reads all files, and counts the rows with some of the fingerprints.
func (c *comparison) add(ctx context.Context, read rowReader, wanted func(event.Fingerprint) bool) error {
	byFile := make([][]fileRow, len(c.outlines))
	err := parcel.Share(parcel.Numbers(len(byFile)), func(_, i int) error {
		var rows []fileRow
		_, err := read.each(ctx, c.outlines[i].file.Path, new(decode.Ordinals), func(e *event.Event) {
			if wanted(e.Fingerprint) {
				rows = append(rows, fileRow{e.Fingerprint, uint32(i)})
				c.rows[i][c.stretchOf(e.Occurred)]++
			}
		})
		byFile[i] = rows
		return err
	})
	if err != nil {
		return err
	}
	c.countShared(slices.Concat(byFile...))
	return nil
}

func (c *comparison) countShared(rows []fileRow) {
	slices.SortFunc(rows, func(a, b fileRow) int {
		if a.fingerprint.Hi != b.fingerprint.Hi {
			return cmp.Compare(a.fingerprint.Hi, b.fingerprint.Hi)
		}
		return cmp.Or(cmp.Compare(a.fingerprint.Lo, b.fingerprint.Lo), cmp.Compare(a.file, b.file))
	})
	var set []byte
	for i, row := range rows {
		set = binary.BigEndian.AppendUint32(set, row.file)
		if i+1 < len(rows) && rows[i+1].fingerprint == row.fingerprint {
			continue
		}
		if len(set) > 4 {
			c.shared[string(set)]++
		}
		set = set[:0]
	}
}

// sharedByPair returns the number of rows that each two files share, if they share any.
func (c *comparison) sharedByPair() map[[2]uint32]int64 {
	pairs := map[[2]uint32]int64{}
	for set, count := range c.shared {
		var earlier []uint32
		for index := range slices.Chunk([]byte(set), 4) {
			file := binary.BigEndian.Uint32(index)
			for _, other := range earlier {
				pairs[[2]uint32{other, file}] += count
			}
			earlier = append(earlier, file)
		}
	}
	return pairs
}

func (c *comparison) rowsWithin(file uint32, span calendar.Span) (rows int64) {
	first := c.stretchOf(span.From)
	end := c.stretchOf(span.To)
	for stretch := first; stretch < end; stretch++ {
		rows += c.rows[file][stretch]
	}
	return rows
}

// partialOverlap is two files, in order of path, that have rows in common, or nearly so, but not
// the same rows over their common span.
type partialOverlap struct {
	paths [2]string
	span  calendar.Span
	rows  [2]int64 // within the span
	equal int64
	alike int64 // the rows that are equal apart from their metered values
}

// verdict takes the number of alike rows of each two files that have any.
func (c *comparison) verdict(alikeByPair map[[2]uint32]int64) error {
	equalByPair := c.sharedByPair()
	var found []partialOverlap
	for pair, alike := range alikeByPair {
		p := partialOverlap{equal: equalByPair[pair], alike: alike}
		if c.outlines[pair[0]].file.Path > c.outlines[pair[1]].file.Path {
			pair[0], pair[1] = pair[1], pair[0]
		}
		p.span = c.outlines[pair[0]].span.Intersect(c.outlines[pair[1]].span)
		for i, file := range pair {
			p.paths[i] = c.outlines[file].file.Path
			p.rows[i] = c.rowsWithin(file, p.span)
		}
		if p.rows != [2]int64{p.equal, p.equal} {
			found = append(found, p)
		}
	}
	if len(found) == 0 {
		return nil
	}
	first := slices.MinFunc(found, func(a, b partialOverlap) int { return slices.Compare(a.paths[:], b.paths[:]) })
	return first.refusal()
}

func (p partialOverlap) refusal() error {
	finding, inCommon := "share only some rows", fmt.Sprint(p.equal, " in common")
	if p.equal == 0 {
		finding, inCommon = "have rows that differ only in a metered value", fmt.Sprint(p.alike, " of that kind")
	}
	return fmt.Errorf("%s and %s %s: from %s to %s they have %d and %d, and %s. "+
		"Without ids nothing shows which rows are one fact, so set input.overlap: "+
		"separate if each file has facts of its own, as two servers' logs do; "+
		"replace if a delivery restates the days that it touches; merge if equal rows are one fact",
		p.paths[0], p.paths[1], finding, instant.Format(p.span.From), instant.Format(p.span.To-1),
		p.rows[0], p.rows[1], inCommon)
}
