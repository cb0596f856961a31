package run

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// ChangedLimits returns the rows that give the view quota_status the config's limits, for each of
// its meters that has others in the warehouse.
func (r *Run) ChangedLimits() (rows []tables.Limit) {
	current := map[string]tables.Limit{}
	for _, row := range r.Before.Limits {
		if known := current[row.Meter]; cmp.Or(cmp.Compare(row.Revision, known.Revision), cmp.Compare(row.RunID, known.RunID)) > 0 {
			current[row.Meter] = row
		}
	}
	for _, slug := range r.Config.Slugs() {
		row := tables.Limit{RunID: r.Row.RunID, Meter: slug, Revision: current[slug].Revision + 1, Digest: r.Config.LimitsDigest(slug)}
		if row.Digest == current[slug].Digest {
			continue
		}
		if row.Digest == "" {
			rows = append(rows, row)
		}
		add := func(period string, tenant *string, limit config.Number) {
			row.Period = period
			row.TenantID = tenant
			row.Quota = tables.Number(limit.AppendBytes(nil))
			rows = append(rows, row)
		}
		for _, quota := range r.Config.Quotas {
			if quota.Meter != slug {
				continue
			}
			if quota.Limit != nil {
				add(quota.Period, nil, *quota.Limit)
			}
			for _, tenant := range slices.Sorted(maps.Keys(quota.Tenants)) {
				add(quota.Period, &tenant, quota.Tenants[tenant])
			}
		}
	}
	return rows
}
