package api

import (
	"context"
	"maps"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/io/web"
	"tallyline/schemas/config"
)

func (s *Site) meters() web.Endpoint {
	return web.Endpoint{
		Path: "meters", Summary: "The config's meters, and the server's settings. It reads no warehouse.",
		Facts: []web.Field{
			{Name: "warehouse", Doc: "Where the numbers are."},
			{Name: "timezone", Doc: "That of billing days and months."},
			{Name: "window_seconds", Type: web.Integer, Doc: "The length of a window."},
			{Name: "lateness_seconds", Type: web.Integer, Doc: "How long after its end a window stays open."},
			{Name: "refresh_seconds", Type: web.Integer, Doc: "How often the dashboard asks again."},
			{Name: "timeout_seconds", Type: web.Integer, Doc: "How long an answer may take."},
			{Name: "billed", Type: web.Boolean, Doc: "Queries cost money."},
		},
		Columns: []web.Field{
			meterField, {Name: "name", Doc: "The meter's name; else empty."}, aggregationField,
			{Name: "dimensions", Type: web.Names, Doc: "Its groupBy keys."},
			{Name: "detail", Type: web.Names, Doc: "Its detail properties."},
			{Name: "top_by", Nullable: true, Doc: "The dimension of its top list."},
			{Name: "has_quota", Type: web.Boolean, Doc: "The config has a quota for it."},
		},
		Answer: func(_ context.Context, a web.Args) (web.Answer, error) {
			return answerWith(a, s.settings(), s.Config.Meters, s.meterRow), nil
		},
	}
}

func (s *Site) settings() cells {
	days := s.Config.Calendar()
	return cells{
		warehouse.TextCell(s.Warehouse),
		warehouse.TextCell(days.Zone.String()),
		seconds(days.Window),
		seconds(days.Lateness),
		seconds(s.Refresh),
		seconds(s.Timeout),
		warehouse.BooleanCell(s.Billed),
	}
}

func (s *Site) meterRow(m config.Meter) cells {
	var topBy *string
	if m.Top != nil {
		topBy = &m.Top.By
	}
	hasQuota := slices.ContainsFunc(s.Config.Quotas, func(q config.Quota) bool { return q.Meter == m.Slug })
	return cells{
		warehouse.TextCell(m.Slug),
		warehouse.TextCell(m.Name),
		warehouse.TextCell(m.Aggregation),
		names(m.Dimensions()),
		names(slices.Sorted(maps.Keys(m.Detail))),
		warehouse.OptionalCell(topBy),
		warehouse.BooleanCell(hasQuota),
	}
}
