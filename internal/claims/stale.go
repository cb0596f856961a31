package claims

import (
	"cmp"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// isDue reports whether a day is new or stale, and these files are the ones to compute it from.
func (p *planner) isDue(meters []tables.Rules, day calendar.Day, span calendar.Span) bool {
	touched := len(p.backfill.Needs[day]) > 0 || overlapsAny(p.backfill.Covered, span)
	for _, m := range meters {
		claims := p.claimSet.On(m.Slug, day)
		if touched && !Cover(claims, span) {
			return true
		}
		if slices.ContainsFunc(claims, func(claim tables.Claim) bool { return p.canRenew(&claim, m) }) {
			return true
		}
	}
	return false
}

// canRenew reports whether a claim is out of date in a way that the run's files can mend.
func (p *planner) canRenew(claim *tables.Claim, m tables.Rules) bool {
	if len(p.unseen(claim)) > 0 {
		return true
	}
	had := len(p.filesOf(claim))
	missing := len(p.missing(claim))
	if missing == 0 && p.lacksExtras(claim) {
		return true
	}
	// A day that these files do not touch may just be one whose files were pruned.
	hasItsFiles := len(p.backfill.Needs[claim.Day]) > 0 || had == 0 || missing < had
	return hasItsFiles && (claim.Basis != m.Basis || p.isGivenAwaited(claim))
}

// isGivenAwaited reports whether the run has any file that a claim waits for.
func (p *planner) isGivenAwaited(claim *tables.Claim) bool {
	return slices.ContainsFunc(claim.Awaited(), func(digest string) bool { return p.given[digest] })
}

// lacksExtras reports whether a claim's run kept another top list or detail than its meter now has.
// That is worth computing the day again, but does not make its numbers stale.
func (p *planner) lacksExtras(claim *tables.Claim) bool {
	return p.extrasOf(claim.RunID)[claim.Meter] != p.extrasOf(p.backfill.Run.RunID)[claim.Meter]
}

// extrasOf returns, by meter, a digest of the top list and the detail that a run kept.
func (p *planner) extrasOf(runID string) map[string]string {
	if p.extras[runID] == nil {
		stored, _ := p.configs.Of(runID) // one that is not known is taken for today's
		c := cmp.Or(stored, p.backfill.Config)
		p.extras[runID] = map[string]string{}
		for i := range c.Meters {
			p.extras[runID][c.Meters[i].Slug] = c.Meters[i].Extras()
		}
	}
	return p.extras[runID]
}

// unseen returns the digests of the files that touch a claim's day, but that its run did not see,
// or not wholly.
func (p *planner) unseen(claim *tables.Claim) []string {
	needs := p.backfill.Needs[claim.Day]
	readsMore := len(needs) > 0 && p.mayReadMore(claim)
	var digests []string
	for digest := range needs {
		_, seen := p.filesOf(claim)[digest]
		setAside, read := p.backfill.SetAside[digest]
		setsOthersAside := read && setAside != p.setAside[runFile{claim.RunID, digest}]
		if !seen || readsMore || setsOthersAside {
			digests = append(digests, digest)
		}
	}
	return digests
}

// mayReadMore reports whether a closed day's run had rejects that today's input has not been tried
// on. If it can read them they leave the list of rejects, so they must count.
func (p *planner) mayReadMore(claim *tables.Claim) bool {
	b := p.backfill
	if !p.closed[claim.Day.Period()] || !b.Only.Empty() || !p.rejected[claim.RunID] || len(p.missing(claim)) > 0 {
		return false
	}
	stored, err := p.configs.Of(claim.RunID)
	return err == nil && !stored.HasInput(b.Config.Input)
}

// markStale marks the claims of earlier runs that this one shows to be out of date, and reports
// whether any of the day's are. In a closed period only new records make them so.
func (p *planner) markStale(day calendar.Day) bool {
	stale := false
	for _, m := range p.watchedMeters(day) {
		frozen := m.Basis == "" || p.isFrozen(m.Slug, day, m.Basis, p.backfill.Run.RunID)
		deferrable := frozen && p.backfill.Range.Empty() && p.plan.Kept[day] == nil
		claims := p.claimSet.On(m.Slug, day)
		for i := range claims {
			claim := &claims[i]
			p.mark(claim, !frozen && p.configs.Outdates(p.backfill.Config, m, claim))
			if deferrable && p.isGivenAwaited(claim) {
				p.plan.Frozen = append(p.plan.Frozen, *claim)
			} else if claim.Stale {
				stale = true
			}
		}
	}
	return stale
}

// watchedMeters returns the config's meters and, without a basis, the retired ones that a closed
// day was billed for. Those still need their adjustments.
func (p *planner) watchedMeters(day calendar.Day) []tables.Rules {
	meters := slices.Clone(p.meters)
	for _, slug := range p.billed[day.Period()] {
		if p.backfill.Only.Empty() && !p.hasMeter(slug) {
			meters = append(meters, tables.Rules{Slug: slug})
		}
	}
	return meters
}

func (p *planner) hasMeter(slug string) bool {
	return slices.ContainsFunc(p.meters, func(m tables.Rules) bool { return m.Slug == slug })
}

// mark updates, in the set, whether an earlier run's claim is stale and which files it waits for.
func (p *planner) mark(claim *tables.Claim, meterChanged bool) {
	if claim.RunID == p.backfill.Run.RunID {
		return
	}
	before := *claim
	setAwaited(claim, p.stillAwaited(claim))
	claim.Stale = claim.Stale || meterChanged
	if *claim != before {
		p.claimSet.revised[meterDay{claim.Meter, claim.Day}] = true
	}
}

// stillAwaited returns the digests of the files that make a claim stale. Those that touch a kept
// day do not, since their records are among the rejects.
func (p *planner) stillAwaited(claim *tables.Claim) []string {
	digests := append(claim.Awaited(), p.unseen(claim)...)
	if p.plan.Kept[claim.Day] == nil {
		return digests
	}
	inRejects := map[string]bool{}
	for digest := range p.backfill.Needs[claim.Day] {
		p.backfill.Versions.Include(inRejects, digest)
	}
	return slices.DeleteFunc(digests, func(digest string) bool { return inRejects[digest] })
}
