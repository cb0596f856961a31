package query

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tallyline/io/warehouse/local"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

const (
	blockWindows = 20
	// A question goes to SQL if its range has more blocks, or more rows in its files, than these.
	mostBlocks = 5000
	mostRows   = 24_000_000
	// fewRows are read while other questions wait.
	fewRows = 50_000
	// memoryBudget is the size above which blocks go before they have been idle for long.
	memoryBudget = 1 << 30
	idle         = 10 * time.Minute
)

var errNotInMemory = errors.New("the question needs SQL")

// memory holds the rows of the stretches of a local warehouse that have been asked about. Before each
// answer it reads the files that are new to them, so it is as current as SQL would be.
type memory struct {
	follower   *local.Follower
	days       calendar.Calendar
	background *background

	mutex   sync.Mutex // guards all below, and each block that is not loading
	blocks  map[blockKey]*block
	asked   map[*config.Meter]time.Time
	scratch scratch
}

type blockKey struct {
	meter *config.Meter
	side  Source
	start int64
}

func newMemory(follower *local.Follower, days calendar.Calendar, b *background) *memory {
	return &memory{
		follower:   follower,
		days:       days,
		background: b,
		blocks:     map[blockKey]*block{},
		asked:      map[*config.Meter]time.Time{},
	}
}

// stretch is the windows that a question needs of a block.
type stretch struct {
	*block
	windows calendar.Spans
}

func (m *memory) totals(ctx context.Context, q *query) (totals []total, source Source, err error) {
	windows := (q.span.To - q.span.From) / int64(m.days.Window)
	if q.aggregation.Distinct() || q.needsDetail() || windows > mostBlocks*blockWindows {
		return nil, "", errNotInMemory
	}
	err = m.with(ctx, q, func(snapshot *local.Snapshot, stretches []stretch) error {
		m.asked[q.meter] = time.Now()
		totals, source, err = m.scratch.scan(q, stretches)
		if source == "" {
			source = q.sourceOfNothing(snapshot.Final(q.meter.Slug, q.span))
		}
		return err
	})
	return totals, source, err
}

// with calls do when the blocks of a query are up to date.
func (m *memory) with(ctx context.Context, q *query, do func(*local.Snapshot, []stretch) error) error {
	// After one wait it reads whatever is new itself, or a busy stream could keep it waiting.
	for waited := false; ; waited = true {
		loading, err := m.try(ctx, q, waited, do)
		if loading == nil {
			return err
		}
		if err := loading.wait(ctx); err != nil {
			return err
		}
	}
}

// try returns a task to wait for if it cannot call do yet.
func (m *memory) try(
	ctx context.Context, q *query, waited bool, do func(*local.Snapshot, []stretch) error,
) (*task, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	snapshot, err := m.follower.Now()
	if err != nil {
		return nil, err
	}
	stretches, err := m.stretches(snapshot, q)
	if err != nil {
		return nil, err
	}
	for _, s := range stretches {
		if s.loading != nil {
			return s.loading, nil
		}
	}
	loads, rows, err := planLoads(snapshot, stretches)
	unread := slices.ContainsFunc(stretches, func(s stretch) bool { return s.serial == 0 })
	switch {
	case err != nil:
		return nil, err
	case rows > fewRows && m.evict() > memoryBudget && unread:
		return nil, errNotInMemory
	case rows > fewRows && !waited:
		return m.loadApart(loads), nil
	}
	for _, l := range loads {
		if err := l.run(context.WithoutCancel(ctx)); err != nil {
			m.drop(l)
			return nil, err
		}
	}
	return nil, do(snapshot, stretches)
}

func (m *memory) loadApart(loads []*load) *task {
	mark := func(loading *task) {
		for _, l := range loads {
			for _, b := range l.blocks {
				b.loading = loading
			}
		}
	}
	loading := m.background.begin(func(ctx context.Context) (err error) {
		for i := 0; i < len(loads) && err == nil; i++ {
			err = loads[i].run(ctx)
			for _, b := range loads[i].blocks {
				b.trim(time.Now())
			}
		}
		m.mutex.Lock()
		defer m.mutex.Unlock()
		mark(nil)
		if err != nil {
			m.drop(loads...)
		}
		return err
	})
	mark(loading)
	return loading
}

func (m *memory) drop(loads ...*load) {
	for _, l := range loads {
		for _, b := range l.blocks {
			delete(m.blocks, b.blockKey)
		}
	}
}

var tableOf = map[Source]string{Fast: tables.FastRows.Name, Final: tables.FinalRows.Name}

// stretches finds or makes the blocks in which files have rows for a query.
func (m *memory) stretches(snapshot *local.Snapshot, q *query) (stretches []stretch, err error) {
	whole := calendar.Spans{q.span}
	final := snapshot.Final(q.meter.Slug, q.span)
	wanted := map[Source]calendar.Spans{Fast: whole.Without(final), Final: final}
	if q.only != "" {
		wanted = map[Source]calendar.Spans{q.only: q.common}
	}
	length := blockWindows * int64(m.days.Window)
	rows := int64(0)
	for side, windows := range wanted {
		files, err := snapshot.Files(tableOf[side], q.meter.Slug, windows.Hull(), 0)
		if err != nil {
			return nil, err
		}
		var written []calendar.Span
		for _, file := range files {
			rows += file.Rows(windows...)
			written = append(written, file.Windows()...)
		}
		if rows > mostRows {
			return nil, errNotInMemory
		}
		var next int64
		for _, span := range windows.Intersect(calendar.Union(written...)) {
			for start := max(next, span.From-span.From%length); start < span.To; start += length {
				b := m.block(snapshot, blockKey{q.meter, side, start}, calendar.Span{From: start, To: start + length})
				stretches = append(stretches, stretch{b, windows.Intersect(calendar.Spans{b.span})})
				next = start + length
			}
		}
	}
	return stretches, nil
}

// block begins anew where rows have been taken away. Fast rows are only ever added to.
func (m *memory) block(snapshot *local.Snapshot, key blockKey, span calendar.Span) *block {
	b, valid := m.blocks[key], snapshot.Since
	if key.side == Final {
		_, claimed := snapshot.Claims(key.meter.Slug, span)
		valid = max(valid, claimed)
	}
	if b == nil || b.loading == nil && b.serial < valid {
		b = newBlock(key, span, m.days.Window)
		m.blocks[key] = b
	}
	b.used = time.Now()
	return b
}

// evict drops the blocks that are idle and, above the budget, those not in present use. It returns
// the size of the rest.
func (m *memory) evict() (size int) {
	now := time.Now()
	lastUsedFirst := func(a, b *block) int { return b.used.Compare(a.used) }
	for _, b := range slices.SortedFunc(maps.Values(m.blocks), lastUsedFirst) {
		if b.loading != nil {
			continue
		}
		b.trim(now.Add(-time.Minute))
		if unused := now.Sub(b.used); unused > idle || size+b.size() > memoryBudget && unused > 10*time.Second {
			delete(m.blocks, b.blockKey)
		} else {
			size += b.size()
		}
	}
	return size
}

// catchUp reads what a stream has added to the open windows of the meters that are being asked about.
func (m *memory) catchUp(ctx context.Context, open calendar.Span) {
	m.mutex.Lock()
	m.evict()
	maps.DeleteFunc(m.asked, func(_ *config.Meter, at time.Time) bool { return time.Since(at) > idle })
	meters := slices.Collect(maps.Keys(m.asked))
	m.mutex.Unlock()
	loadOnly := func(*local.Snapshot, []stretch) error { return nil }
	for _, meter := range meters {
		_, _ = m.try(ctx, &query{meter: meter, span: open}, false, loadOnly)
	}
}
