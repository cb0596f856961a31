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
			return flags.ask(cmd, func(c *config.Config, a *query.Answers) (*answerTable, error) {
				if len(c.Quotas) == 0 {
					return nil, wrongCall(
						"%s has no quotas; add one, such as quotas: [{meter: M, period: month, limit: 1000}]",
						flags.config,
					)
				}
				question := query.QuotaQuestion{Meter: flags.meter, Tenant: flags.tenant}
				if cmd.Flags().Changed("at") {
					parser := instant.Parser{Zone: c.Timezone.Location()}
					nanos, err := parser.Parse([]byte(at))
					if err != nil {
						return nil, wrongCall("--at %q is not a time from 2000 on, such as 2026-03-12", at)
					}
					question.At = time.Unix(0, nanos)
				}
				if question.Tenant == "" {
					return listQuotas(cmd.Context(), a, question)
				}
				meter, err := flags.meterOf(c)
				if err != nil {
					return nil, err
				}
				return checkQuota(cmd.Context(), a,
					query.CheckQuestion{Meter: meter, Tenant: question.Tenant, At: question.At})
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&at, "at", "", "a `TIME` within the billing day or month (default now)")
	return cmd
}

func listQuotas(ctx context.Context, a *query.Answers, question query.QuotaQuestion) (*answerTable, error) {
	report, err := a.Quotas(ctx, question)
	if err != nil {
		return nil, err
	}
	return quotaTable(report.Allows, report.Rows...), nil
}

func checkQuota(ctx context.Context, a *query.Answers, question query.CheckQuestion) (*answerTable, error) {
	check, err := a.Check(ctx, question)
	if err != nil {
		return nil, err
	}
	return quotaTable(func(query.QuotaStatus) bool { return check.Allowed }, check.QuotaStatus), nil
}

func quotaTable(allows func(query.QuotaStatus) bool, statuses ...query.QuotaStatus) *answerTable {
	s := &answerTable{
		names: []string{
			"meter", "tenant_id", "period", "unit", "allowed", "used", "quota", "remaining", "state",
			"source",
		},
	}
	for _, q := range statuses {
		s.rows = append(s.rows, []warehouse.Cell{
			warehouse.TextCell(q.Meter),
			warehouse.TextCell(q.Tenant),
			warehouse.TextCell(q.Period),
			warehouse.TextCell(q.Unit),
			warehouse.BooleanCell(allows(q)),
			warehouse.DecimalCell(q.Used),
			warehouse.DecimalCell(q.Quota),
			warehouse.DecimalCell(q.Remaining),
			warehouse.TextCell(q.State),
			warehouse.TextCell(q.Source),
		})
	}
	return s
}
