package claims

import "tallyline/schemas/tables"

// Revert returns the claims that give a run's windows back to the runs that had them before it was
// published. Those become stale if it had seen files that they had not.
func Revert(run tables.Run, before *tables.Catalog, published tables.Run, consent Consent) ([]tables.Claim, error) {
	c := newChange(run, before, consent, nil)
	past := pastSets{catalog: before, sets: map[int64]*Set{}}
	for _, claim := range c.claimSet.All() {
		if claim.RunID != published.RunID {
			continue
		}
		c.claimSet.release(meterDay{claim.Meter, claim.Day}, claim.Span())
		if c.isProtected(claim.Day) {
			c.restated = append(c.restated, claim.Day.Period())
		}
		for _, old := range past.predecessors(claim, published.Revision) {
			awaits := append(old.Awaited(), claim.Awaited()...)
			for digest := range c.filesOf(&claim) {
				if _, seen := c.filesOf(&old)[digest]; !seen {
					awaits = append(awaits, digest)
				}
			}
			setAwaited(&old, awaits)
			c.claimSet.Claim(old)
		}
	}
	return c.claimSet.Revised(), c.refusal()
}

// pastSets opens the final claims as they stood before any revision, each once.
type pastSets struct {
	catalog *tables.Catalog
	sets    map[int64]*Set
}

// predecessors returns who answered for a claim's windows before a revision. Where that was a run
// which has been reverted since, it goes further back.
func (p pastSets) predecessors(claim tables.Claim, revision int64) []tables.Claim {
	if p.sets[revision] == nil {
		p.sets[revision] = Open(tables.Run{Kind: tables.Backfill, Revision: revision}, p.catalog.Claims)
	}
	var found []tables.Claim
	for _, old := range p.sets[revision].On(claim.Meter, claim.Day) {
		if !overlaps(old.Span(), claim.Span()) {
			continue
		}
		old = withSpan(old, old.Span().Intersect(claim.Span()))
		published := p.lastRevision(old.RunID, tables.Published)
		if published < revision && p.lastRevision(old.RunID, tables.Reverted) > published {
			found = append(found, p.predecessors(old, published)...)
		} else {
			found = append(found, old)
		}
	}
	return found
}

// lastRevision returns when a run last entered a state, or zero.
func (p pastSets) lastRevision(runID, state string) int64 {
	var last int64
	for _, run := range p.catalog.Runs {
		if run.RunID == runID && run.State == state {
			last = max(last, run.Revision)
		}
	}
	return last
}
