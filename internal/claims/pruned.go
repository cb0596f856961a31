package claims

import (
	"maps"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// A day is pruned when a file behind its numbers no longer exists. It cannot be computed again, so
// it keeps those numbers, and the run sets its new records aside.

// keptDays returns the final windows of the pruned days that the run leaves as they are. If the
// user asks it to compute one all the same, that is for the replace guard to judge.
func (p *planner) keptDays() map[calendar.Day]calendar.Spans {
	b := p.backfill
	kept := map[calendar.Day]calendar.Spans{}
	if len(b.Gone) == 0 || b.MayDrop && b.Range.Empty() {
		return kept
	}
	for key, claims := range p.claimSet.current {
		if kept[key.day] == nil && p.hasMeter(key.meter) && slices.ContainsFunc(claims, p.isPruned) {
			kept[key.day] = windowsOf(p.claimsOn(key.day))
		}
	}
	asksForOthers := slices.ContainsFunc(b.AskedDays(), func(day calendar.Day) bool { return kept[day] == nil })
	maps.DeleteFunc(kept, func(day calendar.Day, windows calendar.Spans) bool {
		asked := p.calendar.Span(day).Intersect(b.Range)
		return overlapsAny(windows, asked) && (b.MayDrop || !asksForOthers || !p.canStand(day, asked))
	})
	return kept
}

func (p *planner) isPruned(claim tables.Claim) bool {
	for digest := range p.missing(&claim) {
		if p.backfill.Gone[digest] {
			return true
		}
	}
	return false
}

// canStand reports whether the numbers of some windows of a day are still right for each meter. A
// meter that was added since has none there, and goes without.
func (p *planner) canStand(day calendar.Day, span calendar.Span) bool {
	for _, m := range p.meters {
		claims := p.claimSet.On(m.Slug, day)
		current := slices.DeleteFunc(slices.Clone(claims), func(claim tables.Claim) bool {
			return p.configs.Outdates(p.backfill.Config, m, &claim)
		})
		if len(claims) > 0 && !Cover(current, span) {
			return false
		}
	}
	return true
}
