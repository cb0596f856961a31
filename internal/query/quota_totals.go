package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/measure"
)

const (
	// maxQuotaLag is how far a quota's numbers may be behind a running stream.
	maxQuotaLag = 2 * time.Second
	// Distinct values have to be counted anew, so such a meter rests for four times as long as that took, up to this.
	longestRest = 30 * time.Second
	// Pieces of a day merge when neither has changed for a while.
	quiet          = 5 * time.Minute
	maxPastPeriods = 32
)

type quotaKey struct {
	meter  *config.Meter
	period calendar.Span
}

// quotaTotals is the running totals of a meter's tenants over a period, on a local warehouse. The period is
// cut into pieces wherever it has changed, and only those that change are worked out again.
type quotaTotals struct {
	query *query // without a tenant

	// These are guarded by Answers.mutex.
	state      *quotaTotalsState
	refreshing *task
	asked      time.Time
}

// quotaTotalsState never changes.
type quotaTotalsState struct {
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
	state, err := a.freshState(ctx, q, asked)
	if err != nil {
		return nil, 0, err
	}
	sum := piece{byTenant: map[string][]total{}}
	for _, p := range state.pieces {
		if tenant == "" {
			sum.addAll(q.aggregation, p)
		} else {
			sum.add(q.aggregation, p.byTenant[tenant])
		}
	}
	return slices.Concat(slices.Collect(maps.Values(sum.byTenant))...), max(asked.Sub(state.read), 0), nil
}

// freshState waits for a state that has every run published before a time, and is not too far behind streams.
func (a *Answers) freshState(ctx context.Context, q *query, asked time.Time) (*quotaTotalsState, error) {
	key := quotaKey{q.meter, q.span}
	lastCommit := a.follower.LastCommit()
	a.mutex.Lock()
	t := a.quotas[key]
	if t == nil {
		a.forgetQuotas()
		t = &quotaTotals{query: &query{meter: q.meter, aggregation: q.aggregation, span: q.span, groups: q.groups}}
		a.quotas[key] = t
	}
	t.asked = asked
	for {
		if s := t.state; s != nil && a.isFresh(s, asked, lastCommit) {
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

func (a *Answers) isFresh(s *quotaTotalsState, asked, lastCommit time.Time) bool {
	if !s.read.Before(asked) {
		return true
	}
	return !a.options.Brief && s.lastCommit.Equal(lastCommit) && asked.Sub(s.read) < maxQuotaLag+s.rest
}

// refresh begins one unless one is under way. The caller holds the mutex.
func (a *Answers) refresh(t *quotaTotals) *task {
	if last := t.state; t.refreshing == nil {
		t.refreshing = a.background.begin(func(ctx context.Context) error {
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

func (a *Answers) refreshQuotas() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.forgetQuotas()
	for _, t := range a.quotas {
		if t.state != nil && time.Since(t.state.read) > t.state.rest {
			a.refresh(t)
		}
	}
}

// forgetQuotas keeps those of present periods, and some of the others that were asked about lately.
func (a *Answers) forgetQuotas() {
	now := a.options.Now().UnixNano()
	most := maxPastPeriods
	lastAskedFirst := func(a, b *quotaTotals) int { return b.asked.Compare(a.asked) }
	for _, t := range slices.SortedFunc(maps.Values(a.quotas), lastAskedFirst) {
		if t.query.span.Contains(now) {
			continue
		}
		most--
		if most < 0 || time.Since(t.asked) > idle {
			delete(a.quotas, quotaKey{t.query.meter, t.query.span})
		}
	}
}

func (a *Answers) nextState(ctx context.Context, q *query, last *quotaTotalsState) (*quotaTotalsState, error) {
	next := &quotaTotalsState{read: time.Now(), lastCommit: a.follower.LastCommit()}
	snapshot, err := a.follower.Now()
	if err != nil {
		return nil, err
	}
	next.serial = snapshot.Serial
	open := a.open()
	changed := calendar.Spans{q.span}
	if last == nil {
		last = &quotaTotalsState{pieces: []piece{{span: q.span}}}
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
			fresh.add(q.aggregation, totals)
			next.pieces = append(next.pieces, fresh)
		}
	}
	if q.aggregation.Distinct() {
		next.rest = min(5*time.Since(next.read), longestRest)
	}
	return next, nil
}

// cut divides a span at midnights, and where some others begin and end.
func (a *Answers) cut(q *query, span calendar.Span, others []calendar.Span) (parts []calendar.Span) {
	if q.aggregation.Distinct() {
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
	sameDay := a.days.Day(before.span.From) == a.days.Day(p.span.From)
	if !sameDay || min(time.Since(p.changed), time.Since(before.changed)) < quiet {
		return append(pieces, p)
	}
	both := piece{
		span:     calendar.Span{From: before.span.From, To: p.span.To},
		byTenant: make(map[string][]total, len(before.byTenant)),
	}
	both.addAll(q.aggregation, *before)
	both.addAll(q.aggregation, p)
	*before = both
	return pieces
}

func (p *piece) addAll(how *measure.Aggregation, other piece) {
	for _, totals := range other.byTenant {
		p.add(how, totals)
	}
}

func (p *piece) add(how *measure.Aggregation, totals []total) {
	for _, t := range totals {
		known := p.byTenant[t.keys[0]]
		if i := slices.IndexFunc(known, func(other total) bool { return other.unit == t.unit }); i >= 0 {
			known[i].add(how, &t.amount)
		} else {
			p.byTenant[t.keys[0]] = append(known, t)
		}
	}
}
