package claims

import "tallyline/schemas/tables"

// Revert returns the claims that give a run's windows back to the runs that had them before it was
// published. Those become stale if it had seen files that they had not.
func Revert(run tables.Run, before *tables.Catalog, published tables.Run, consent Consent) ([]tables.Claim, error) {
	c := newChange(run, before, consent, nil)
	past := pastBooks{catalog: before, books: map[int64]*Book{}}
	for _, claim := range c.book.All() {
		if claim.RunID != published.RunID {
			continue
		}
		c.book.release(meterDay{claim.Meter, claim.Day}, claim.Span())
		if c.isProtected(claim.Day) {
			c.restated = append(c.restated, claim.Day.Period())
		}
		for _, old := range past.predecessors(claim, published.Revision) {
			addAwaited(&old, claim.Awaited()...)
			for digest := range c.filesOf(&claim) {
				if _, seen := c.filesOf(&old)[digest]; !seen {
					addAwaited(&old, digest)
				}
			}
			c.book.Claim(old)
		}
	}
	return c.book.Revised(), c.refusal()
}

// pastBooks opens the final claims as they stood before any revision, each once.
type pastBooks struct {
	catalog *tables.Catalog
	books   map[int64]*Book
}

// predecessors returns who answered for a claim's windows before a revision. Where that was a run
// which has been reverted since, it goes further back.
func (p pastBooks) predecessors(claim tables.Claim, revision int64) []tables.Claim {
	if p.books[revision] == nil {
		p.books[revision] = Open(tables.Run{Kind: tables.Backfill, Revision: revision}, p.catalog.Claims)
	}
	var found []tables.Claim
	for _, old := range p.books[revision].On(claim.Meter, claim.Day) {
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
func (p pastBooks) lastRevision(runID, state string) int64 {
	var last int64
	for _, run := range p.catalog.Runs {
		if run.RunID == runID && run.State == state {
			last = max(last, run.Revision)
		}
	}
	return last
}
