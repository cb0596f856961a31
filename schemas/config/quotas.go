package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/decimal"
)

// The periods of a quota, which are those of billing.
const (
	Daily   = "day"
	Monthly = "month"
)

// Quota limits each tenant's use of a meter over a period.
type Quota struct {
	// Meter is the slug of a meter of any aggregation.
	Meter string `yaml:"meter"`
	// Period is `month` (the default) or `day`, in the billing timezone. A meter may have one quota of
	// each.
	Period string `yaml:"period"`
	// Limit applies to each tenant that `tenants` does not name. Without it they have no limit.
	Limit *Number `yaml:"limit"`
	// Tenants gives limits by tenant.
	Tenants Limits `yaml:"tenants"`
	// WarnAt lists shares of the limit, above 0 and up to 1, that also raise an alert.
	WarnAt []Number `yaml:"warnAt"`
}

// Limits are by tenant.
type Limits map[string]Number

// UnmarshalYAML refuses a tenant without a number, which would else get a limit of zero.
func (l *Limits) UnmarshalYAML(node *yaml.Node) error {
	var given map[string]*Number
	if err := node.Decode(&given); err != nil {
		return err
	}
	*l = Limits{}
	for _, tenant := range slices.Sorted(maps.Keys(given)) {
		if given[tenant] == nil {
			at := &yaml.Node{Line: lineOf(node, []string{tenant})}
			return errorAt(at, "tenant %q has no limit; give it a number, or leave it out", tenant)
		}
		(*l)[tenant] = *given[tenant]
	}
	return nil
}

// LimitOf returns a tenant's limit, or nil.
func (q *Quota) LimitOf(tenant string) *Number {
	if limit, ok := q.Tenants[tenant]; ok {
		return &limit
	}
	return q.Limit
}

// Thresholds returns the shares of the limit that raise an alert, in rising order. One is among them.
func (q *Quota) Thresholds() []Number {
	shares := append(slices.Clone(q.WarnAt), Number{decimal.FromInt(1)})
	slices.SortFunc(shares, func(a, b Number) int { return a.Compare(b.Decimal) })
	return slices.Compact(shares)
}

// LimitsDigest identifies a meter's limits, and is empty if it has none.
func (c *Config) LimitsDigest(slug string) string {
	limits := map[string]Quota{}
	for _, q := range c.Quotas {
		q.WarnAt = nil
		if q.Meter == slug {
			limits[q.Period] = q
		}
	}
	if len(limits) == 0 {
		return ""
	}
	return digest(limits)
}

// quotas also fills in their default period.
func (v *validator) quotas(c *Config) {
	for i := range c.Quotas {
		q := &c.Quotas[i]
		place := fmt.Sprint("quotas.", i)
		q.Period = cmp.Or(q.Period, Monthly)
		v.require(slices.Contains(c.Slugs(), q.Meter), place, "the quota is for %q, which is not a meter", q.Meter)
		v.require(q.Period == Daily || q.Period == Monthly, place+".period",
			"a quota's period is day or month, and not %q", q.Period)
		same := func(other Quota) bool { return other.Meter == q.Meter && other.Period == q.Period }
		v.require(!slices.ContainsFunc(c.Quotas[:i], same), place,
			"meter %q has two quotas for a %s; give tenants their own limits under tenants", q.Meter, q.Period)
		v.require(q.Limit != nil || len(q.Tenants) > 0, place, "a quota needs a limit, or limits under tenants")
		v.require(q.Limit == nil || !q.Limit.Negative(), place+".limit", "a limit cannot be negative")
		for _, tenant := range slices.Sorted(maps.Keys(q.Tenants)) {
			v.require(tenant != "", place+".tenants", "a tenant's name cannot be empty")
			v.require(!q.Tenants[tenant].Negative(), place+".tenants", "the limit of %q cannot be negative", tenant)
		}
		for _, share := range q.WarnAt {
			isShare := share.Compare(decimal.Decimal{}) > 0 && share.Compare(decimal.FromInt(1)) <= 0
			v.require(isShare, place+".warnAt",
				"warnAt lists shares of the limit, above 0 and up to 1, such as 0.8; %s is not one", share)
		}
	}
}
