package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

func newQuota() *cobra.Command {
	var (
		flags questionFlags
		at    string
	)
	cmd := &cobra.Command{
		Use:   "quota",
		Short: "Check whether a tenant is within its quota",
		Long: `With --tenant, quota says whether the tenant may use more of the meter, and shows the quota of which it
has used the largest share. The exit code is 0 either way.

Without, it lists every tenant that has a limit and usage, from the largest share used.`,
		Example: `  tallyline quota --meter api_calls --tenant t_1 --format json
  tallyline quota --at 2026-03-12`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.ask(cmd, func(ctx context.Context, c *config.Config, a *query.Answers) (_ *sheet, err error) {
				question := query.QuotaQuestion{Meter: flags.meter, Tenant: flags.tenant}
				if len(c.Quotas) == 0 {
					return nil, wrongCall("%s has no quotas; add one, such as quotas: [{meter: M, period: month, limit: 1000}]", flags.config)
				}
				if cmd.Flags().Changed("at") {
					nanos, err := (&instant.Parser{Zone: c.Timezone.Location()}).Parse([]byte(at))
					if err != nil {
						return nil, wrongCall("--at %q is not a time from 2000 on, such as 2026-03-12", at)
					}
					question.At = time.Unix(0, nanos)
				}
				if question.Tenant == "" {
					report, err := a.Quotas(ctx, question)
					if err != nil {
						return nil, err
					}
					return quotaSheet(report.Allows, report.Rows...), nil
				}
				if question.Meter, err = flags.meterOf(c); err != nil {
					return nil, err
				}
				check, err := a.Check(ctx, query.CheckQuestion{Meter: question.Meter, Tenant: question.Tenant, At: question.At})
				if err != nil {
					return nil, err
				}
				return quotaSheet(func(query.QuotaStatus) bool { return check.Allowed }, check.QuotaStatus), nil
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&at, "at", "", "a `TIME` within the billing day or month (default now)")
	return cmd
}

func quotaSheet(allows func(query.QuotaStatus) bool, statuses ...query.QuotaStatus) *sheet {
	s := &sheet{names: []string{"meter", "tenant_id", "period", "unit", "allowed", "used", "quota", "remaining", "state", "source"}}
	for _, q := range statuses {
		s.rows = append(s.rows, []warehouse.Cell{
			warehouse.TextCell(q.Meter), warehouse.TextCell(q.Tenant), warehouse.TextCell(q.Period), warehouse.TextCell(q.Unit), warehouse.BooleanCell(allows(q)),
			warehouse.DecimalCell(q.Used), warehouse.DecimalCell(q.Quota), warehouse.DecimalCell(q.Remaining), warehouse.TextCell(q.State), warehouse.TextCell(q.Source),
		})
	}
	return s
}
