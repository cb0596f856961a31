package claims

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/schemas/tables"
)

// Publish returns the claims that make the numbers of a draft, or of a reverted run, current,
// and what that drops. It asks isGone whether a file no longer exists.
func Publish(
	run tables.Run, before *tables.Catalog, draftID string, consent Consent, isGone func(digest string) bool,
) ([]tables.Claim, []Dropped, error) {
	given := map[string]bool{}
	versions := VersionsOf(before.Sources)
	for _, source := range before.Sources {
		if source.RunID == draftID {
			versions.Include(given, source.Digest)
		}
	}
	c := newChange(run, before, consent, given)
	c.guard.isGone = isGone
	own := ownClaims(before, draftID)
	if len(own) > 0 {
		awaits := readSince(before, own[0].Revision, given)
		for _, claim := range own {
			c.take(claim, awaits...)
		}
	}
	return c.claimSet.Revised(), c.guard.droppedByDay(), c.refusal()
}

// ownClaims returns the claims that a run made itself. Later revisions hold copies of them, which
// other runs have cut or marked.
func ownClaims(catalog *tables.Catalog, runID string) []tables.Claim {
	all := slices.DeleteFunc(slices.Concat(catalog.DraftClaims, catalog.Claims), func(claim tables.Claim) bool {
		return claim.RunID != runID
	})
	if len(all) == 0 {
		return nil
	}
	first := slices.MinFunc(all, func(a, b tables.Claim) int { return cmp.Compare(a.Revision, b.Revision) })
	return slices.DeleteFunc(all, func(claim tables.Claim) bool { return claim.Revision != first.Revision })
}

// readSince returns the digests of the files that backfills first read after a revision, other than
// those given. Any day may need them: nothing records which days they touch that had no numbers.
func readSince(before *tables.Catalog, revision int64, given map[string]bool) []string {
	firstRevision := map[string]int64{}
	for _, run := range before.Runs {
		if run.Kind == tables.Backfill && run.State != tables.Failed {
			firstRevision[run.RunID] = min(cmp.Or(firstRevision[run.RunID], run.Revision), run.Revision)
		}
	}
	earlier := maps.Clone(given)
	later := map[string]bool{}
	for _, source := range before.Sources {
		readAt, counts := firstRevision[source.RunID]
		if readAt > revision {
			later[source.Digest] = true
		} else if counts {
			earlier[source.Digest] = true
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(later)), func(digest string) bool { return earlier[digest] })
}
