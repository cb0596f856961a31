package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

const (
	// oldestTab is how far a quota's numbers may be behind a running stream.
	oldestTab = 2 * time.Second
	// A UNIQUE_COUNT has to be counted anew, so it rests for four times as long as that took, up to this.
	longestRest = 30 * time.Second
	// Pieces of a day merge when neither has changed for a while.
	quiet        = 5 * time.Minute
	mostPastTabs = 32
)

type tabKey struct {
	meter  *config.Meter
	period calendar.Span
}

// tab is the running totals of a meter's tenants over a period, on a local warehouse. The period is
// cut into pieces wherever it has changed, and only those that change are worked out again.
type tab struct {
	query *query // without a tenant

	// These are guarded by Answers.mutex.
	state      *tabState
	refreshing *chore
	asked      time.Time
}

// tabState never changes.
type tabState struct {
	pieces []piece // in order
	serial int64   // of a snapshot that they are at least as new as
	// When that was taken, and the warehouse's last commit then.
	read, lastCommit time.Time
	rest             time.Duration // from read until the next refresh is due
}

type piece struct {
	span     calendar.Span
	byTenant map[string][]total // by unit
	changed  time.Time
}

// used returns the totals of a query by tenant, and how long before the call they were read.
func (a *Answers) used(ctx context.Context, q *query, tenant string) ([]total, time.Duration, error) {
	if a.follower == nil || a.options.Brief && tenant != "" {
		totals, _, err := a.totals(ctx, q)
		return totals, 0, err
	}
	asked := time.Now()
	state, err := a.freshTab(ctx, q, asked)
	if err != nil {
		return nil, 0, err
	}
	sum := piece{byTenant: map[string][]total{}}
	for _, p := range state.pieces {
		if tenant == "" {
			sum.addAll(q.meter.Aggregation, p)
		} else {
			sum.add(q.meter.Aggregation, p.byTenant[tenant])
		}
	}
	return slices.Concat(slices.Collect(maps.Values(sum.byTenant))...), max(asked.Sub(state.read), 0), nil
}

// freshTab waits for a state that has every run published before a time, and is not too far behind streams.
func (a *Answers) freshTab(ctx context.Context, q *query, asked time.Time) (*tabState, error) {
	key := tabKey{q.meter, q.span}
	lastCommit := a.follower.LastCommit()
	a.mutex.Lock()
	t := a.tabs[key]
	if t == nil {
		a.forgetTabs()
		t = &tab{query: &query{meter: q.meter, span: q.span, groups: q.groups}}
		a.tabs[key] = t
	}
	t.asked = asked
	for {
		s := t.state
		if s != nil && (!s.read.Before(asked) || !a.options.Brief && s.lastCommit.Equal(lastCommit) && asked.Sub(s.read) < oldestTab+s.rest) {
			a.mutex.Unlock()
			return s, nil
		}
		refreshing := a.refresh(t)
		a.mutex.Unlock()
		if err := refreshing.wait(ctx); err != nil {
			return nil, err
		}
		a.mutex.Lock()
	}
}

// refresh begins one unless one is under way. The caller holds the mutex.
func (a *Answers) refresh(t *tab) *chore {
	if last := t.state; t.refreshing == nil {
		t.refreshing = a.chores.begin(func(ctx context.Context) error {
			next, err := a.nextState(ctx, t.query, last)
			a.mutex.Lock()
			defer a.mutex.Unlock()
			t.refreshing = nil
			if err == nil {
				t.state = next
			}
			return err
		})
	}
	return t.refreshing
}

func (a *Answers) tendTabs() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.forgetTabs()
	for _, t := range a.tabs {
		if t.state != nil && time.Since(t.state.read) > t.state.rest {
			a.refresh(t)
		}
	}
}

// forgetTabs keeps those of present periods, and some of the others that were asked about lately.
func (a *Answers) forgetTabs() {
	now := a.options.Now().UnixNano()
	most := mostPastTabs
	for _, t := range slices.SortedFunc(maps.Values(a.tabs), func(a, b *tab) int { return b.asked.Compare(a.asked) }) {
		if t.query.span.Contains(now) {
			continue
		}
		most--
		if most < 0 || time.Since(t.asked) > idle {
			delete(a.tabs, tabKey{t.query.meter, t.query.span})
		}
	}
}

func (a *Answers) nextState(ctx context.Context, q *query, last *tabState) (*tabState, error) {
	next := &tabState{read: time.Now(), lastCommit: a.follower.LastCommit()}
	snapshot, err := a.follower.Now()
	if err != nil {
		return nil, err
	}
	next.serial = snapshot.Serial
	open := a.open()
	changed := calendar.Spans{q.span}
	if last == nil {
		last = &tabState{pieces: []piece{{span: q.span}}}
	} else if changed, err = snapshot.Changed(q.meter.Slug, q.span, last.serial); err != nil {
		return nil, err
	}
	for _, p := range last.pieces {
		if len(changed.Intersect(calendar.Spans{p.span})) == 0 {
			next.pieces = a.appendQuiet(next.pieces, q, p, open.From)
			continue
		}
		for _, span := range a.cut(q, p.span, append(calendar.Spans{open}, changed...)) {
			part := *q
			part.span = span
			part.once = span.From < open.From
			totals, _, err := a.totals(ctx, &part)
			if err != nil {
				return nil, err
			}
			fresh := piece{span: span, byTenant: make(map[string][]total, len(totals)), changed: next.read}
			fresh.add(q.meter.Aggregation, totals)
			next.pieces = append(next.pieces, fresh)
		}
	}
	if q.meter.Aggregation == config.UniqueCount {
		next.rest = min(5*time.Since(next.read), longestRest)
	}
	return next, nil
}

// cut divides a span at midnights, and where some others begin and end.
func (a *Answers) cut(q *query, span calendar.Span, others []calendar.Span) (parts []calendar.Span) {
	if q.meter.Aggregation == config.UniqueCount {
		return []calendar.Span{span}
	}
	edges := []int64{span.From, span.To}
	for _, day := range a.days.Days(span) {
		others = append(others, a.days.Span(day))
	}
	for _, other := range others {
		edges = append(edges, min(max(other.From, span.From), span.To), max(min(other.To, span.To), span.From))
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i := range edges[1:] {
		parts = append(parts, calendar.Span{From: edges[i], To: edges[i+1]})
	}
	return parts
}

// appendQuiet merges a piece with the one before, if both have closed and are unlikely to change.
func (a *Answers) appendQuiet(pieces []piece, q *query, p piece, closed int64) []piece {
	if len(pieces) == 0 || p.span.To > closed {
		return append(pieces, p)
	}
	before := &pieces[len(pieces)-1]
	if min(time.Since(p.changed), time.Since(before.changed)) < quiet || a.days.Day(before.span.From) != a.days.Day(p.span.From) {
		return append(pieces, p)
	}
	both := piece{span: calendar.Span{From: before.span.From, To: p.span.To}, byTenant: make(map[string][]total, len(before.byTenant))}
	both.addAll(q.meter.Aggregation, *before)
	both.addAll(q.meter.Aggregation, p)
	*before = both
	return pieces
}

func (p *piece) addAll(how config.Aggregation, other piece) {
	for _, totals := range other.byTenant {
		p.add(how, totals)
	}
}

func (p *piece) add(how config.Aggregation, totals []total) {
	for _, t := range totals {
		known := p.byTenant[t.keys[0]]
		if i := slices.IndexFunc(known, func(other total) bool { return other.unit == t.unit }); i >= 0 {
			known[i].add(how, &t.amount)
		} else {
			p.byTenant[t.keys[0]] = append(known, t)
		}
	}
}
