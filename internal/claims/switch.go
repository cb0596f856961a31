package claims

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/schemas/tables"
)

// Publish returns the claims that make the numbers of a draft, or of a reverted run, current,
// and what that drops. It asks gone whether a file no longer exists.
func Publish(
	run tables.Run, before *tables.Catalog, draftID string, consent Consent, gone func(digest string) bool,
) ([]tables.Claim, []Dropped, error) {
	given := map[string]bool{}
	versions := VersionsOf(before.Sources)
	for _, source := range before.Sources {
		if source.RunID == draftID {
			versions.Include(given, source.Digest)
		}
	}
	h := newHistory(run, before, consent, given)
	h.gone = gone
	// A run's own claims are those of its first revision.
	own := slices.DeleteFunc(slices.Concat(before.DraftClaims, before.Claims), func(claim tables.Claim) bool { return claim.RunID != draftID })
	slices.SortStableFunc(own, func(a, b tables.Claim) int { return cmp.Compare(a.Revision, b.Revision) })
	var awaits []string
	for i, claim := range own {
		if i == 0 {
			awaits = slices.Clip(readSince(before, claim.Revision, given))
		}
		if claim.Revision == own[0].Revision {
			h.take(claim, awaits...)
		}
	}
	return h.book.Revised(), h.droppedByDay(), h.refusal()
}

// readSince returns the digests of the files that backfills first read after a revision, but for those
// given. Nothing records which days they touch, unless those had final numbers.
func readSince(before *tables.Catalog, revision int64, given map[string]bool) []string {
	first := map[string]int64{}
	for _, run := range before.Runs {
		if run.Kind == tables.Backfill && run.State != tables.Failed {
			first[run.RunID] = min(cmp.Or(first[run.RunID], run.Revision), run.Revision)
		}
	}
	earlier := maps.Clone(given)
	later := map[string]bool{}
	for _, source := range before.Sources {
		if at := first[source.RunID]; at > revision {
			later[source.Digest] = true
		} else if at != 0 {
			earlier[source.Digest] = true
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(later)), func(digest string) bool { return earlier[digest] })
}

// predecessors returns who answered for a claim's windows before a revision. Where that was a run which
// has been reverted since, it goes further back.
func predecessors(before *tables.Catalog, books map[int64]*Book, claim tables.Claim, revision int64) (claims []tables.Claim) {
	if books[revision] == nil {
		books[revision] = Open(tables.Run{Kind: tables.Backfill, Revision: revision}, before.Claims)
	}
	for _, old := range books[revision].On(claim.Meter, claim.Day) {
		var published, reverted int64
		for _, run := range before.Runs {
			if run.RunID == old.RunID && run.State == tables.Published {
				published = max(published, run.Revision)
			} else if run.RunID == old.RunID && run.State == tables.Reverted {
				reverted = max(reverted, run.Revision)
			}
		}
		switch old = narrowed(old, old.Span().Intersect(claim.Span())); {
		case old.Span().Empty():
		case reverted > published && published < revision:
			claims = append(claims, predecessors(before, books, old, published)...)
		default:
			claims = append(claims, old)
		}
	}
	return claims
}

// Revert returns the claims that give a run's windows back to those that had them before it was
// published. Those are stale if it had seen files that they had not.
func Revert(run tables.Run, before *tables.Catalog, published tables.Run, consent Consent) ([]tables.Claim, error) {
	h := newHistory(run, before, consent, nil)
	books := map[int64]*Book{}
	for key, current := range h.book.current {
		for _, claim := range current {
			if claim.RunID != published.RunID {
				continue
			}
			h.book.release(key, claim.Span())
			if h.closed[key.day.Period()] && !h.Restate {
				h.restated = append(h.restated, key.day.Period())
			}
			for _, old := range predecessors(before, books, claim, published.Revision) {
				awaits := append(awaited(&old), awaited(&claim)...)
				for digest := range h.filesOf(&claim) {
					if _, seen := h.filesOf(&old)[digest]; !seen {
						awaits = append(awaits, digest)
					}
				}
				old.Stale = len(awaits) > 0
				old.Awaits = joined(awaits)
				h.book.Claim(old)
			}
		}
	}
	return h.book.Revised(), h.refusal()
}
