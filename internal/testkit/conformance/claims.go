package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/schemas/tables"
)

// Go and SQL each have one definition of the claims that are current. Few kinds, runs, days and
// revisions make every way in which two claims can tie or supersede each other likely.
func currentClaimsAreTheViewCoverage(h *House) {
	random := rand.New(rand.NewPCG(1, 0))
	kinds := []string{tables.Backfill, tables.Stream, tables.Stream, tables.Reconcile, tables.Recount}
	catalog := RunIn("b1", tables.Published)
	for range 400 {
		kind := kinds[random.IntN(len(kinds))]
		from := Noon.AddDate(0, 0, random.IntN(3)).Add(time.Duration(random.IntN(2)) * time.Hour)
		catalog.Claims = append(catalog.Claims, tables.Claim{
			Kind:     kind,
			Revision: 1 + random.Int64N(4),
			RunID:    fmt.Sprint(kind, "-", random.IntN(2)),
			Meter:    fmt.Sprint("meter-", random.IntN(3)),
			Day:      days.Day(from.UnixNano()),
			From:     micros(from),
			To:       micros(from.Add(time.Duration(random.IntN(3)) * time.Minute)),
		})
	}
	h.Publish(h.Lock(tables.Backfill), catalog)

	var inGo []string
	for _, claim := range tables.CurrentClaims(catalog.Claims) {
		from := claim.From.Time().Format(time.RFC3339)
		to := claim.To.Time().Format(time.RFC3339)
		inGo = append(inGo, fmt.Sprint(claim.RunID, " ", claim.Meter, " ", from, " ", to))
	}
	inSQL := h.Rows("SELECT run_id, meter, covered_from, covered_to FROM coverage")
	slices.Sort(inGo)
	slices.Sort(inSQL)
	if diff := cmp.Diff(inSQL, inGo); diff != "" || len(inGo) == 0 {
		h.Errorf("the current claims (-view +Go):\n%s", diff)
	}
}
