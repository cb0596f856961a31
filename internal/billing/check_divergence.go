package billing

import (
	"context"
	"fmt"

	"tallyline/internal/claims"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
)

const divergenceSQL = `SELECT COUNT(*), MIN(CONCAT(meter, ' of ', tenant_id)) FROM divergence
WHERE cause = 'unexplained' AND meter IN (%s) AND %s`

// checkDivergence refuses a month whose fast and final numbers differ without a cause.
func checkDivergence(ctx context.Context, q warehouse.Querier, m month) error {
	sql := fmt.Sprintf(divergenceSQL, q.Dialect().List(m.config.Slugs()), m.windowsSQL())
	return refuseRows(ctx, q, sql, "unexplained divergence", Divergence)
}

// reconcileIfNeeded reconciles the month if nobody has since its last backfill, and reports whether
// it did. Otherwise a loss would be billed just because nobody has looked for it.
func reconcileIfNeeded(ctx context.Context, s run.Setup, q warehouse.Querier, m month) (bool, error) {
	sql := fmt.Sprintf("SELECT COUNT(*) FROM (%s) AS u WHERE day BETWEEN '%s' AND '%s'",
		claims.Unreconciled(q.Dialect(), m.config), m.firstDay(), m.lastDay())
	days, err := warehouse.One(ctx, q, sql)
	if err != nil || days[0] == "0" {
		return false, err
	}
	notice.Printf("Reconciling %s, whose current final numbers have not all been compared with the stream's.",
		m.period)
	found, err := reconcile.Run(ctx, s, m.span())
	if err != nil {
		return false, err
	}
	for _, unproven := range found.Unproven {
		notice.Printf("The effect of a changed meter could not be proven: %s.", unproven.Reason)
	}
	return true, nil
}
