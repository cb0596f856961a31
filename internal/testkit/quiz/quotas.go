package quiz

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/query"
	"tallyline/internal/testkit/model"
)

func (q *quiz) quotas(meter string) {
	at := model.Pick(q.random, q.fast...).at
	tenant := model.Pick(q.random, choices["tenant_id"]...)
	var want []string
	allowed := true
	for _, layout := range []string{"2006-01", time.DateOnly} {
		period := at.In(q.zone).Format(layout)
		events := groupBy(readBy(meter, q.best), func(e event) string { return e.at.In(q.zone).Format(layout) })[period]
		for _, group := range groupBy(events, func(e event) string { return e.has["tenant_id"] + "|" + e.unit }) {
			name := group[0].has["tenant_id"]
			used := valueOf(meter, group)
			limit := limitOf(name, layout == time.DateOnly)
			if limit == nil {
				continue
			}
			left := new(big.Rat).Sub(limit, used)
			if left.Sign() <= 0 {
				left = new(big.Rat)
				allowed = allowed && name != tenant
			}
			want = append(want, fmt.Sprintln(name, period, group[0].unit,
				model.Spell(used), model.Spell(limit), model.Spell(left), sourceOf(group)))
		}
	}
	slices.Sort(want)
	q.expect(fmt.Sprint("quotas of ", meter, " at ", at), want, func(a *query.Answers) (rows []string, err error) {
		report, err := a.Quotas(q.Context(), query.QuotaQuestion{Meter: meter, At: at})
		for i := 0; err == nil && i < len(report.Rows); i++ {
			s := report.Rows[i]
			rows = append(rows, fmt.Sprintln(s.Tenant, s.Period, s.Unit, s.Used, s.Quota, s.Remaining, s.Source))
		}
		slices.Sort(rows)
		return rows, err
	})
	q.quotaView(meter, at.In(q.zone), want)
	question := fmt.Sprint("check of ", meter, " for ", tenant, " at ", at)
	q.expect(question, []string{fmt.Sprint(allowed)}, func(a *query.Answers) ([]string, error) {
		check, err := a.Check(q.Context(), query.CheckQuestion{Meter: meter, Tenant: tenant, At: at})
		return []string{fmt.Sprint(err == nil && check.Allowed)}, err
	})
}

func (q *quiz) quotaView(meter string, at time.Time, want []string) {
	var got []string
	for _, row := range q.statuses {
		if row[0] == meter && strings.HasPrefix(at.Format(time.DateOnly), row[2]) {
			got = append(got, strings.Join(row[1:], " ")+"\n")
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		q.Fatalf("quota_status of %s at %s (-model +view):\n%s", meter, at, diff)
	}
}
