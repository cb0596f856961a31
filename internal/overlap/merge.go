package overlap

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/transforms/decode"
)

// rowsAtOnce bounds the memory of a comparison, at 24 bytes a row. More rows take more readings.
const rowsAtOnce = 16 << 20

// checkMerge fails if two files share some rows of their common span, but not all. They may then be
// two sources with a few equal rows, or two versions of one export, and the numbers differ.
func checkMerge(ctx context.Context, read rowReader, outlines []outline, atOnce int64) error {
	c := newComparison(overlapping(outlines))
	var rows int64
	for _, o := range c.outlines {
		rows += o.rows
	}
	parts := uint64((rows + atOnce - 1) / atOnce)
	for part := range parts {
		inPart := func(f event.Fingerprint) bool { return f.Lo%parts == part }
		if err := c.add(ctx, read, inPart); err != nil {
			return err
		}
	}
	return c.verdict()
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

func newComparison(outlines []outline) *comparison {
	c := &comparison{outlines: outlines, shared: map[string]int64{}}
	for _, o := range outlines {
		c.edges = append(c.edges, o.span.From, o.span.To)
		c.rows = append(c.rows, map[int]int64{})
	}
	slices.Sort(c.edges)
	c.edges = slices.Compact(c.edges)
	return c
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

// partialOverlap is two files, in order of path, that share only some rows of their common span.
type partialOverlap struct {
	paths  [2]string
	rows   [2]int64
	span   calendar.Span
	shared int64
}

func (c *comparison) verdict() error {
	var found []partialOverlap
	for pair, shared := range c.sharedByPair() {
		if c.outlines[pair[0]].file.Path > c.outlines[pair[1]].file.Path {
			pair[0], pair[1] = pair[1], pair[0]
		}
		p := partialOverlap{span: c.outlines[pair[0]].span.Intersect(c.outlines[pair[1]].span), shared: shared}
		for i, file := range pair {
			p.paths[i] = c.outlines[file].file.Path
			p.rows[i] = c.rowsWithin(file, p.span)
		}
		if p.rows != [2]int64{shared, shared} {
			found = append(found, p)
		}
	}
	if len(found) == 0 {
		return nil
	}
	first := slices.MinFunc(found, func(a, b partialOverlap) int { return slices.Compare(a.paths[:], b.paths[:]) })
	return fmt.Errorf("%s and %s share only some rows: from %s to %s they have %d and %d, and %d in common. "+
		"Without ids nothing shows which rows are one fact, so set input.overlap: "+
		"separate if each file has facts of its own, as two servers' logs do; "+
		"replace if a delivery restates the days that it touches; merge if equal rows are one fact",
		first.paths[0], first.paths[1], instant.Format(first.span.From), instant.Format(first.span.To-1),
		first.rows[0], first.rows[1], first.shared)
}
