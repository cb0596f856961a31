package claims

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// A day is pruned when a file behind its numbers no longer exists. It cannot be computed again, so
// it keeps those numbers, and the run sets its new records aside.

// keptDays returns the final windows of the pruned days that the run leaves as they are. The others
// are those that the user asks it to compute all the same, which is for the replace guard to judge.
func (p *planner) keptDays() map[calendar.Day]calendar.Spans {
	kept := map[calendar.Day]calendar.Spans{}
	if len(p.Gone) == 0 {
		return kept
	}
	for key := range p.book.current {
		if kept[key.day] == nil && p.isPruned(key) {
			kept[key.day] = p.finalWindows(key.day)
		}
	}
	asked := p.calendar.Days(p.Range.Intersect(calendar.Span{To: p.Closed}))
	onlyPruned := !slices.ContainsFunc(asked, func(day calendar.Day) bool { return kept[day] == nil })
	for day, windows := range kept {
		span := p.calendar.Span(day).Intersect(p.Range)
		switch {
		case p.Range.Empty() && p.MayDrop:
			delete(kept, day)
		case len(windows.Intersect(calendar.Union(span))) == 0:
		case p.MayDrop || onlyPruned || !p.hasCurrentDefinitions(day, span):
			delete(kept, day)
		}
	}
	return kept
}

func (p *planner) isPruned(key meterDay) bool {
	if !slices.ContainsFunc(p.meters, func(m tables.Rules) bool { return m.Slug == key.meter }) {
		return false
	}
	for _, claim := range p.book.current[key] {
		for digest := range p.filesOf(&claim) {
			if p.Gone[digest] && !p.has(key.day, digest) {
				return true
			}
		}
	}
	return false
}

func (p *planner) finalWindows(day calendar.Day) calendar.Spans {
	var spans []calendar.Span
	for _, m := range p.meters {
		for _, claim := range p.book.On(m.Slug, day) {
			spans = append(spans, claim.Span())
		}
	}
	return calendar.Union(spans...)
}

// hasCurrentDefinitions reports whether each meter has numbers for the span, as it is now defined.
func (p *planner) hasCurrentDefinitions(day calendar.Day, span calendar.Span) bool {
	for _, m := range p.meters {
		left := calendar.Spans{span}
		for _, claim := range p.book.On(m.Slug, day) {
			if claim.Basis == m.Basis {
				left = left.Without(calendar.Spans{claim.Span()})
			}
		}
		if len(left) > 0 {
			return false
		}
	}
	return true
}

// keeps reports whether some of a day's windows have to stay as they are.
func (p *planner) keeps(day calendar.Day, span calendar.Span) bool {
	return len(p.Kept[day].Intersect(calendar.Union(span))) > 0
}

// stillAwaited returns the digests of the files that make a claim stale. Those that touch a kept
// day do not, since their records are among the rejects.
func (p *planner) stillAwaited(claim *tables.Claim) []string {
	digests := append(awaited(claim), p.unseen(claim)...)
	if p.Kept[claim.Day] == nil {
		return digests
	}
	listed := map[string]bool{}
	for digest := range p.needs[claim.Day] {
		p.Versions.Include(listed, digest)
	}
	return slices.DeleteFunc(digests, func(digest string) bool { return listed[digest] })
}
