package query

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
)

// QuotaState says how near a limit is.
type QuotaState string

// The states of a quota.
const (
	Within    QuotaState = "ok"
	Warning   QuotaState = "warning"   // a share of warnAt has been reached
	Exhausted QuotaState = "exhausted" // the limit has been reached
	Unknown   QuotaState = "unknown"   // the usage has no value
)

// Allows reports whether the usage is known to be below the limit.
func (s QuotaState) Allows() bool { return s == Within || s == Warning }

// QuotaStatus is one tenant's use of one quota, in one unit.
type QuotaStatus struct {
	Meter  string `json:"meter"`
	Tenant string `json:"tenant_id"`
	// Period is a billing day or month, as 2026-03-12 or 2026-03.
	Period   string    `json:"period"`
	ResetsAt time.Time `json:"resets_at"`
	Unit     string    `json:"unit"`
	// Used is nil as a Reading's value is, and Quota for a tenant without a limit. Remaining is nil if
	// either is, and never negative.
	Used      *config.Number `json:"used"`
	Quota     *config.Number `json:"quota"`
	Remaining *config.Number `json:"remaining"`
	State     QuotaState     `json:"state"`
	// Source is fast while nothing has been used.
	Source Source `json:"source"`

	// Reached lists the thresholds that have been, as shares of the limit.
	Reached []config.Number `json:"-"`
	share   *big.Rat
}

// QuotaQuestion asks who has used how much.
type QuotaQuestion struct {
	// Meter and Tenant are empty for all.
	Meter, Tenant string
	// At is a time within the periods. The default is now.
	At time.Time
	// N is the most rows wanted. The default is Options.MaxRows.
	N int
}

// QuotaReport lists the tenants that have a limit and usage, from the largest share used.
type QuotaReport struct {
	// AsOf is when the oldest of the numbers was read from the warehouse.
	AsOf time.Time     `json:"as_of"`
	Rows []QuotaStatus `json:"rows"`
	// States counts all rows, also those past N.
	States map[QuotaState]int `json:"states"`

	refused map[account]bool
}

// account is what a check is about.
type account struct{ meter, tenant string }

// Allows gives the verdict of Check on a row's meter and tenant, which goes by all units and periods.
func (r *QuotaReport) Allows(row QuotaStatus) bool { return !r.refused[account{row.Meter, row.Tenant}] }

// refusedOf returns the accounts that one of their limits refuses, given all that have usage and a limit.
func (a *Answers) refusedOf(rows []QuotaStatus, at time.Time) map[account]bool {
	refused := map[account]bool{}
	periods := map[account][]string{}
	for _, row := range rows {
		who := account{row.Meter, row.Tenant}
		refused[who] = refused[who] || !row.State.Allows()
		periods[who] = append(periods[who], row.Period)
	}
	// A limit of zero refuses without usage, and so without a row.
	for i := range a.config.Quotas {
		quota := &a.config.Quotas[i]
		period, _ := a.period(quota, at.UnixNano())
		for who, used := range periods {
			limit := quota.LimitOf(who.tenant)
			isZero := limit != nil && limit.Decimal == (decimal.Decimal{})
			if who.meter == quota.Meter && isZero && !slices.Contains(used, period) {
				refused[who] = true
			}
		}
	}
	return refused
}

// Quotas reports on the config's quotas.
func (a *Answers) Quotas(ctx context.Context, question QuotaQuestion) (*QuotaReport, error) {
	if question.N < 0 {
		return nil, refuse("the number of rows cannot be negative")
	}
	report := &QuotaReport{Rows: []QuotaStatus{}, States: map[QuotaState]int{}}
	question.At = cmp.Or(question.At, a.options.Now())
	var err error
	report.AsOf, err = a.eachStatus(ctx, question, func(status QuotaStatus, used bool) {
		if used && status.Quota != nil {
			report.Rows = append(report.Rows, status)
			report.States[status.State]++
		}
	})
	if err != nil {
		return nil, err
	}
	report.refused = a.refusedOf(report.Rows, question.At)
	slices.SortFunc(report.Rows, byShare)
	report.Rows = report.Rows[:min(len(report.Rows), cmp.Or(question.N, a.options.MaxRows))]
	return report, nil
}

// CheckQuestion asks whether a tenant may use more of a meter.
type CheckQuestion struct {
	Meter, Tenant string
	// At is a time within the periods. The default is now.
	At time.Time
}

// Check is the status of the quota of which the largest share is used. It reserves nothing.
type Check struct {
	// Allowed says that the tenant is below each of its limits.
	Allowed bool `json:"allowed"`
	QuotaStatus
	// AsOf is when the numbers were read from the warehouse.
	AsOf time.Time `json:"as_of"`
}

// Check refuses a meter that has no quota.
func (a *Answers) Check(ctx context.Context, question CheckQuestion) (*Check, error) {
	if question.Meter == "" || question.Tenant == "" {
		return nil, refuse("a quota check needs a meter and a tenant")
	}
	var all []QuotaStatus
	asked := QuotaQuestion{Meter: question.Meter, Tenant: question.Tenant, At: question.At}
	asOf, err := a.eachStatus(ctx, asked, func(status QuotaStatus, _ bool) { all = append(all, status) })
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, refuse("meter %s has no quota; add one under quotas in the config", question.Meter)
	}
	tightest := slices.MinFunc(all, byShare)
	return &Check{Allowed: tightest.State.Allows(), QuotaStatus: tightest, AsOf: asOf}, nil
}

// Reached returns the statuses that have reached a threshold, in all periods that touch some spans.
func (a *Answers) Reached(ctx context.Context, spans calendar.Spans) (reached []QuotaStatus, err error) {
	note := func(status QuotaStatus, _ bool) {
		if len(status.Reached) > 0 {
			reached = append(reached, status)
		}
	}
	for i := range a.config.Quotas {
		for left := spans; len(left) > 0; {
			if _, err := a.statusesOf(ctx, &a.config.Quotas[i], left[0].From, "", note); err != nil {
				return nil, err
			}
			_, period := a.period(&a.config.Quotas[i], left[0].From)
			left = left.Without(calendar.Spans{period})
		}
	}
	slices.SortFunc(reached, byName)
	return reached, nil
}

// eachStatus also visits a tenant that is asked about and has used nothing.
func (a *Answers) eachStatus(
	ctx context.Context, question QuotaQuestion, visit func(status QuotaStatus, used bool),
) (asOf time.Time, err error) {
	if question.Meter != "" {
		if _, err := a.meter(question.Meter); err != nil {
			return asOf, err
		}
	}
	now := a.options.Now().UTC()
	at := cmp.Or(question.At, now)
	oldest := time.Duration(0)
	if err := checkYear(at); err != nil {
		return asOf, err
	}
	for i := range a.config.Quotas {
		if quota := &a.config.Quotas[i]; question.Meter == "" || quota.Meter == question.Meter {
			age, err := a.statusesOf(ctx, quota, at.UnixNano(), question.Tenant, visit)
			if err != nil {
				return asOf, err
			}
			oldest = max(oldest, age)
		}
	}
	return now.Add(-oldest), nil
}

// statusesOf visits those of one quota, and returns how long ago their numbers were read.
func (a *Answers) statusesOf(
	ctx context.Context, quota *config.Quota, at int64, tenant string, visit func(QuotaStatus, bool),
) (age time.Duration, err error) {
	name, span := a.period(quota, at)
	q, err := a.plan(Selection{Meter: quota.Meter, From: timeOf(span.From), To: timeOf(span.To), Tenant: tenant}, nil)
	if err != nil {
		return 0, err
	}
	q.groups = []field{{tenantField, TenantKey}}
	q.maxRows = 0
	totals, age, err := a.used(ctx, q, tenant)
	if err != nil {
		return 0, err
	}
	if len(totals) == 0 && tenant != "" {
		totals = []total{{keys: []string{tenant}}}
	}
	thresholds := quota.Thresholds()
	for _, t := range totals {
		status := QuotaStatus{
			Meter:    quota.Meter,
			Tenant:   t.keys[0],
			Period:   name,
			ResetsAt: timeOf(span.To),
			Unit:     t.unit,
			Used:     t.reading(q.aggregation).Value,
			Quota:    quota.LimitOf(t.keys[0]),
			Source:   cmp.Or(t.source, Fast),
		}
		status.judge(thresholds)
		visit(status, t.Events > 0)
	}
	return age, nil
}

// period returns the name and the instants of the quota's period around an instant.
func (a *Answers) period(quota *config.Quota, at int64) (string, calendar.Span) {
	if quota.Period == config.Daily {
		return a.days.Day(at).String(), dayAround(a.days, at)
	}
	return a.days.Day(at).Period(), monthAround(a.days, at)
}

// judge fills in what follows from Used and Quota.
func (s *QuotaStatus) judge(thresholds []config.Number) {
	s.State = Within
	s.share = new(big.Rat)
	if s.Quota == nil {
		return
	}
	if s.Used == nil {
		s.State = Unknown
		return
	}
	if s.Quota.Decimal != (decimal.Decimal{}) {
		s.share.SetFrac(s.Used.Units(), s.Quota.Units())
	} else if !s.Used.Negative() {
		s.share.SetInt64(1)
	}
	for _, threshold := range thresholds {
		if s.share.Cmp(threshold.Rat()) >= 0 {
			s.State = Warning
			s.Reached = append(s.Reached, threshold)
		}
	}
	if s.Used.Compare(s.Quota.Decimal) >= 0 {
		s.State = Exhausted
		s.Remaining = new(config.Number)
	} else if left, fits := decimal.SumOf(s.Quota.Decimal).Add(decimal.SumOf(s.Used.Neg())).Decimal(); fits {
		s.Remaining = &config.Number{Decimal: left}
	}
}

// byShare puts usage without a value first, and tenants without a limit last.
func byShare(a, b QuotaStatus) int {
	class := func(s *QuotaStatus) int {
		switch {
		case s.State == Unknown:
			return 0
		case s.Quota == nil:
			return 2
		}
		return 1
	}
	if order := cmp.Compare(class(&a), class(&b)); order != 0 {
		return order
	}
	return cmp.Or(b.share.Cmp(a.share), byName(a, b))
}

func byName(a, b QuotaStatus) int {
	return cmp.Or(
		cmp.Compare(a.Meter, b.Meter),
		cmp.Compare(a.Tenant, b.Tenant),
		cmp.Compare(a.Period, b.Period),
		cmp.Compare(a.Unit, b.Unit),
	)
}
