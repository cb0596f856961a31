package run

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// ChangedLimits returns the config's quotas as rows for the view quota_status. It leaves out the
// meters whose quotas the warehouse has already.
func (r *Run) ChangedLimits() []tables.Limit {
	stored := latestLimits(r.Before.Limits)
	var rows []tables.Limit
	for _, slug := range r.Config.Slugs() {
		digest := r.Config.LimitsDigest(slug)
		if digest == stored[slug].Digest {
			continue
		}
		base := tables.Limit{RunID: r.Row.RunID, Meter: slug, Revision: stored[slug].Revision + 1, Digest: digest}
		if digest == "" { // a row without a quota says that the meter has none any more
			rows = append(rows, base)
		}
		for _, quota := range r.Config.Quotas {
			if quota.Meter == slug {
				rows = append(rows, limitRows(base, quota)...)
			}
		}
	}
	return rows
}

// latestLimits returns one row of each meter's latest revision.
func latestLimits(rows []tables.Limit) map[string]tables.Limit {
	latest := map[string]tables.Limit{}
	for _, row := range rows {
		known := latest[row.Meter]
		if cmp.Or(cmp.Compare(row.Revision, known.Revision), cmp.Compare(row.RunID, known.RunID)) > 0 {
			latest[row.Meter] = row
		}
	}
	return latest
}

// limitRows returns a copy of base for the quota's general limit, and one for each tenant's own.
func limitRows(base tables.Limit, quota config.Quota) []tables.Limit {
	var rows []tables.Limit
	add := func(tenant *string, limit config.Number) {
		row := base
		row.Period = quota.Period
		row.TenantID = tenant
		row.Quota = tables.Number(limit.AppendBytes(nil))
		rows = append(rows, row)
	}
	if quota.Limit != nil {
		add(nil, *quota.Limit)
	}
	for _, tenant := range slices.Sorted(maps.Keys(quota.Tenants)) {
		add(&tenant, quota.Tenants[tenant])
	}
	return rows
}
