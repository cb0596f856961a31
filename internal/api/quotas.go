package api

import (
	"context"
	"slices"
	"time"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/io/web"
)

var (
	atParam = web.Param{Name: "at", Type: web.Time, Doc: "A time within the quotas' periods. The default is now."}

	quotaFields = []web.Field{
		meterField,
		tenantField,
		{Name: "period", Doc: "The billing day or month."},
		{Name: "resets_at", Type: web.Time, Doc: "When that ends."},
		unitField,
		{
			Name:     "used",
			Type:     web.Decimal,
			Nullable: true,
			Doc:      "The meter's value over the period; null if it has none.",
		},
		{Name: "quota", Type: web.Decimal, Nullable: true, Doc: "The tenant's limit; null if it has none."},
		{Name: "remaining", Type: web.Decimal, Nullable: true, Doc: "What is left, which is never negative."},
		{Name: "state", Doc: "ok, warning, exhausted or unknown."},
		sourceField,
	}
	allowedField = web.Field{Name: "allowed", Type: web.Boolean, Doc: "The tenant is below each of its limits."}
	quotaStates  = []query.QuotaState{query.Within, query.Warning, query.Exhausted, query.Unknown}
)

func quotaStatus(s query.QuotaStatus) cells {
	return cells{
		warehouse.TextCell(s.Meter),
		warehouse.TextCell(s.Tenant),
		warehouse.TextCell(s.Period),
		moment(s.ResetsAt),
		warehouse.TextCell(s.Unit),
		warehouse.DecimalCell(s.Used),
		warehouse.DecimalCell(s.Quota),
		warehouse.DecimalCell(s.Remaining),
		warehouse.TextCell(s.State),
		warehouse.TextCell(s.Source),
	}
}

func at(a web.Args) time.Time {
	t, _ := time.Parse(time.RFC3339, a.Get("at")) // which is zero without one
	return t
}

func (s *Site) quotas() web.Endpoint {
	var facts []web.Field
	for _, state := range quotaStates {
		facts = append(facts,
			web.Field{Name: string(state), Type: web.Integer, Doc: "The rows in that state, also those past limit."})
	}
	return web.Endpoint{
		Path: "quotas", Summary: "Each tenant's use of each quota, from the largest share.",
		Params: []web.Param{meterFilter.Param, tenantFilter.Param, atParam}, Facts: facts, Columns: quotaFields,
		Answer: func(ctx context.Context, a web.Args) (web.Answer, error) {
			found, err := s.Answers.Quotas(ctx, query.QuotaQuestion{
				Meter: a.Get("meter"), Tenant: a.Get("tenant"), At: at(a), N: a.Offset + a.Limit + 1,
			})
			if err != nil {
				return web.Answer{}, err
			}
			answer := answerWith(a, nil, found.Rows, quotaStatus)
			for _, state := range quotaStates {
				answer.Facts = append(answer.Facts, warehouse.IntegerCell(found.States[state]))
			}
			answer.AsOf = found.AsOf
			return answer, nil
		},
	}
}

func (s *Site) quotaCheck() web.Endpoint {
	return web.Endpoint{
		Path: "quotas/check",
		Summary: "Whether a tenant may use more of a meter, with the quota of which it has used the largest " +
			"share. It reserves nothing.",
		Params: []web.Param{
			{Name: "meter", Required: true, Doc: meterField.Doc},
			{Name: "tenant", Required: true, Doc: tenantField.Doc},
			atParam,
		},
		Facts: slices.Concat([]web.Field{allowedField}, quotaFields),
		Answer: func(ctx context.Context, a web.Args) (web.Answer, error) {
			question := query.CheckQuestion{Meter: a.Get("meter"), Tenant: a.Get("tenant"), At: at(a)}
			found, err := s.Answers.Check(ctx, question)
			if err != nil {
				return web.Answer{}, err
			}
			facts := append(cells{warehouse.BooleanCell(found.Allowed)}, quotaStatus(found.QuotaStatus)...)
			return web.Answer{Facts: facts, AsOf: found.AsOf}, nil
		},
	}
}
