package query

import (
	"encoding/binary"
	"fmt"
	"slices"

	"tallyline/schemas/decimal"
	"tallyline/schemas/keyed"
	"tallyline/schemas/measure"
	"tallyline/schemas/wire"
)

// grouping numbers the groups of a block's series by some columns, as questions come to them.
type grouping struct {
	columns []int
	groups  keyed.Table[struct{}]
	of      []int32 // by series, from 1
}

func (b *block) grouping(columns []int) *grouping {
	const mostKept = 4
	name := fmt.Sprint(columns)
	if b.groupings[name] == nil {
		if len(b.groupings) == mostKept {
			clear(b.groupings)
		}
		b.groupings[name] = &grouping{columns: columns}
	}
	g := b.groupings[name]
	g.of = append(g.of, make([]int32, b.series.Len()-len(g.of))...)
	return g
}

func (b *block) number(g *grouping, series int32) int32 {
	b.key = b.key[:0]
	for _, at := range g.columns {
		b.key = binary.LittleEndian.AppendUint32(b.key, uint32(b.columns[at].of[series]))
	}
	group, _ := g.groups.Find(b.key)
	g.of[series] = int32(group + 1)
	return g.of[series]
}

// scratch is the buffers of scans, kept so that one allocates little.
type scratch struct {
	chosen []uint64 // a bit for each series
	slots  []int32  // by group, its place in sums from 1; all zero between uses
	sums   []groupSum
}

type groupSum struct {
	group, series int32 // any series of the group
	measure.State
}

// scan works out a query from blocks that are up to date. Its source is empty if no row was chosen.
func (s *scratch) scan(q *query, stretches []stretch) (_ []total, source Source, err error) {
	out := &results{query: q, lists: map[string]*shortlist{}}
	var key []byte
	for _, b := range stretches {
		columns := []int{unitAt}
		for _, group := range q.groups {
			columns = append(columns, b.columnAt(group))
		}
		err := s.scanBlock(q, b, columns, func(bucket int, sum *groupSum) error {
			found := amount{State: sum.State, source: b.side}
			source = source.and(b.side)
			if len(stretches) == 1 && !out.admits(b.spelling(unitAt, sum.series), &found) {
				return nil
			}
			key = b.appendKey(key[:0], bucket, columns, sum.series)
			if len(stretches) == 1 {
				return out.add(key, &found)
			}
			return out.merge(key, &found)
		})
		if err != nil {
			return nil, "", err
		}
	}
	for i := 0; i < out.merged.Len() && err == nil; i++ {
		err = out.add(out.merged.Key(i), out.merged.Value(i))
	}
	if err != nil {
		return nil, "", err
	}
	totals := out.all()
	return totals, source, q.checkSize(len(totals))
}

// appendKey spells a key as results take it.
func (b *block) appendKey(key []byte, bucket int, columns []int, series int32) []byte {
	key = wire.AppendUint(key, uint64(bucket))
	for _, at := range columns {
		key = wire.AppendBytes(key, b.spelling(at, series))
	}
	return key
}

// currentRows returns the rows of each window that a query needs, and the bucket of each.
func (b stretch) currentRows(q *query) (rowSets []*rowSet, buckets []int, err error) {
	for _, name := range q.fields(dimensionField) {
		if b.columns[b.columnAt(field{dimensionField, name})].lacking {
			return nil, nil, errNotInMemory
		}
	}
	for i := range b.block.windows {
		start := b.span.From + int64(i)*b.window
		rows := b.block.windows[i].current
		if rows == nil || !b.windows.Contains(start) {
			continue
		}
		if rows.odd {
			return nil, nil, errNotInMemory
		}
		if q.definition != "" && len(rows.series) > 0 && rows.definition != q.definition {
			q.redefined = true
		}
		after, _ := slices.BinarySearch(q.edges, start+1)
		rowSets = append(rowSets, rows)
		buckets = append(buckets, max(after-1, 0))
	}
	return rowSets, buckets, nil
}

// scanBlock emits each bucket's groups.
func (s *scratch) scanBlock(q *query, b stretch, columns []int, emit func(bucket int, sum *groupSum) error) error {
	rowSets, buckets, err := b.currentRows(q)
	if err != nil {
		return err
	}
	if !s.choose(q, b.block) {
		return nil
	}
	g := b.grouping(columns)
	s.slots = append(s.slots, make([]int32, max(0, b.series.Len()+1-len(s.slots)))...)
	for i := 0; i < len(rowSets) && err == nil; i++ {
		s.sum(q, b.block, g, rowSets[i])
		if i+1 < len(rowSets) && buckets[i+1] == buckets[i] {
			continue
		}
		for j := range s.sums {
			s.slots[s.sums[j].group] = 0
			if err == nil {
				err = emit(buckets[i], &s.sums[j])
			}
		}
		s.sums = s.sums[:0]
	}
	return err
}

// choose marks the series that pass the filters, and reports whether any may.
func (s *scratch) choose(q *query, b *block) bool {
	s.chosen = slices.Grow(s.chosen[:0], b.series.Len()/64+1)[:b.series.Len()/64+1]
	for i := range s.chosen {
		s.chosen[i] = ^uint64(0)
	}
	for _, f := range q.filters {
		c := &b.columns[b.columnAt(f.field)]
		passing := make([]uint64, len(s.chosen))
		known := false
		for _, value := range f.values {
			if f.kind == dimensionField {
				value = jsonValue(value)
			}
			if number, found := c.values.Lookup([]byte(value)); found {
				known = true
				markEqual(passing, c.of, int32(number))
			}
		}
		if !known {
			return false
		}
		for i := range passing {
			s.chosen[i] &= passing[i]
		}
	}
	return true
}

func markEqual(bits []uint64, numbers []int32, wanted int32) {
	for i, number := range numbers {
		if number == wanted {
			bits[i>>6] |= 1 << (i & 63)
		}
	}
}

// nextChosen is apart from sum so that its loop, which sees every row, stays in registers.
func nextChosen(chosen []uint64, series []int32, from int) int {
	for row := from; row < len(series); row++ {
		if n := uint32(series[row]); chosen[n>>6]&(1<<(n&63)) != 0 {
			return row
		}
	}
	return len(series)
}

func (s *scratch) sum(q *query, b *block, g *grouping, rows *rowSet) {
	all := rows.series
	for row := nextChosen(s.chosen, all, 0); row < len(all); row = nextChosen(s.chosen, all, row+1) {
		series := all[row]
		group := g.of[series]
		if group == 0 {
			group = b.number(g, series)
		}
		if s.slots[group] == 0 {
			s.sums = append(s.sums, groupSum{group: group, series: series})
			s.slots[group] = int32(len(s.sums))
		}
		p := measure.State{Events: rows.events[row]}
		if rows.numbers != nil {
			p.Number = decimal.SumOf(rows.numbers[row])
		}
		if rows.times != nil {
			p.At = rows.times[row]
		}
		q.aggregation.Merge(&s.sums[s.slots[group]-1].State, &p)
	}
}

// results gathers whole totals: all of them, or each unit's best.
type results struct {
	*query
	totals []total
	lists  map[string]*shortlist
	// merged is where the groups of several blocks meet, by their text.
	merged keyed.Table[amount]
}

// shortlist is cut to size each time that it has doubled. Its last place then sets the bar.
type shortlist struct {
	totals []total
	bar    *amount
}

func (r *results) admits(unit []byte, a *amount) bool {
	list := r.lists[string(unit)]
	return list == nil || list.bar == nil || compareAmounts(r.aggregation, a, list.bar) <= 0
}

// add takes a key of the bucket, the unit and the spelling of each group's value.
func (r *results) add(key []byte, a *amount) error {
	bucket, key := wire.CutUint(key)
	unit, key := wire.CutBytes(key)
	if !r.admits(unit, a) {
		return nil
	}
	t := total{bucket: int(bucket), unit: string(unit), amount: *a}
	for _, group := range r.groups {
		var spelled []byte
		spelled, key = wire.CutBytes(key)
		t.keys = append(t.keys, textOf(group, spelled))
	}
	if r.top == 0 {
		r.totals = append(r.totals, t)
		return r.checkSize(len(r.totals))
	}
	if r.lists[t.unit] == nil {
		r.lists[t.unit] = new(shortlist)
	}
	list := r.lists[t.unit]
	list.totals = append(list.totals, t)
	if len(list.totals) >= 2*r.top {
		list.bar = new(r.cut(list)[r.top-1].amount)
	}
	return nil
}

// merge takes one block's part of a total.
func (r *results) merge(key []byte, a *amount) error {
	index, _ := r.merged.Find(key)
	r.merged.Value(index).add(r.aggregation, a)
	if r.top == 0 {
		return r.checkSize(r.merged.Len())
	}
	return nil
}

func (r *results) cut(list *shortlist) []total {
	slices.SortFunc(list.totals, byRank(r.aggregation))
	list.totals = list.totals[:min(len(list.totals), r.top)]
	return list.totals
}

func (r *results) all() []total {
	for _, list := range r.lists {
		r.totals = append(r.totals, r.cut(list)...)
	}
	return r.totals
}
