package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tallyline/internal/reconcile"
	"tallyline/io/files"
	"tallyline/schemas/tally"
)

func newReconcile() *cobra.Command {
	var (
		common  pipelineFlags
		windows rangeFlags
		inputs  []string
		pending bool
	)
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Compare fast with final numbers",
		Long: `Reconcile compares fast with final numbers in the windows that both cover, and writes each
difference, with its cause, to the view divergence. Where a meter has changed since the stream ran,
it reads the backfill's files once more, under the stream's rules.

It exits with 3 if a difference is unexplained, or if the explained ones of a tenant's meter over a
day are past both reconcile.tolerance and reconcile.minEvents. Each such finding goes to
alerts.webhook once.`,
		Example: `  tallyline reconcile --day 2026-03-12
  tallyline reconcile --pending`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			span, err := windows.span(cmd, setup.Config)
			if err != nil {
				return err
			}
			moved, err := files.Match(inputs)
			if err != nil {
				return err
			}
			var found *reconcile.Reconciliation
			if pending {
				found, err = reconcile.Pending(cmd.Context(), setup, moved...)
			} else {
				found, err = reconcile.Run(cmd.Context(), setup, span, moved...)
			}
			if err != nil {
				return err
			}
			if common.json {
				err = printJSON(cmd.OutOrStdout(), found)
			} else {
				printReconciliation(cmd.OutOrStdout(), found, pending)
			}
			printReconcileWarnings(cmd.ErrOrStderr(), found)
			if err == nil && len(found.Findings) > 0 {
				return errDivergence
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&inputs, "input", nil,
		"a `PATH` to which a backfill's files have moved; they are read only where a meter has changed")
	cmd.Flags().BoolVar(&pending, "pending", false, "take each day whose current numbers have not been compared yet")
	windows.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("pending", "from", "day", "period")
	common.addTo(cmd)
	return cmd
}

func printReconcileWarnings(w io.Writer, r *reconcile.Reconciliation) {
	for _, u := range r.Unproven {
		say(w, "The stream had other rules for %s on %s. Their effect could not be proven, "+
			"so differences there are unexplained, and nothing counts as agreeing: %s.",
			abridged(u.Meters), abridged(u.Days), u.Reason)
	}
	if r.AlertError != "" {
		say(w, "An alert was not sent, so the next reconcile will send it: %s", r.AlertError)
	}
}

func printReconciliation(w io.Writer, r *reconcile.Reconciliation, pending bool) {
	if len(r.Days) > 0 {
		say(w, "Pending: %s.", abridged(r.Days))
	}
	switch {
	case pending && len(r.Days) == 0:
		say(w, "Run %s compared nothing: no day with both fast and final numbers is pending.", r.RunID)
	case r.Windows == 0:
		say(w, "Run %s compared nothing: no window has both fast and final numbers.", r.RunID)
	default:
		say(w, "Run %s compared %s in %s.", r.RunID, counted(r.Compared, "row"), counted(r.Windows, "meter window"))
		say(w, "")
		say(w, "  %-22s %13s", "agree", humanize.Comma(r.Agreeing()))
		for _, cause := range slices.Sorted(maps.Keys(r.Causes)) {
			say(w, "  %-22s %13s", cause, humanize.Comma(r.Causes[cause]))
		}
		say(w, "")
	}
	if r.OnlyFast > 0 {
		say(w, "Not compared, as no backfill covers them: %s.", counted(r.OnlyFast, "meter window"))
	}
	if r.Uncompared.Windows > 0 {
		say(w, "Not compared, as no stream covers them: the final numbers of %s in %s.",
			counted(r.Uncompared.Events, "event"), counted(r.Uncompared.Windows, "meter window"))
	}
	if len(r.Retired) > 0 {
		say(w, "Not compared, as the config lacks them: the meters %s.", abridged(r.Retired))
	}
	for _, d := range r.Findings[:min(len(r.Findings), shownFindings)] {
		say(w, "Alarm: %s", describeDifference(d))
	}
	if len(r.Findings) > shownFindings {
		say(w, "The view divergence has the rows of these and of %s.",
			counted(len(r.Findings)-shownFindings, "other alarm"))
	}
	for _, d := range r.Explained[:min(len(r.Explained), shownExplained)] {
		say(w, "Within the tolerance: %s", describeDifference(d))
	}
	if r.Alerted > 0 {
		say(w, "Sent %s to the webhook.", counted(r.Alerted, "new finding"))
	}
}

const (
	shownFindings  = 10
	shownExplained = 3
)

func describeDifference(d tally.Difference) string {
	var rows []string
	for _, cause := range slices.Sorted(maps.Keys(d.Rows)) {
		rows = append(rows, humanize.Comma(d.Rows[cause])+" "+cause)
	}
	return fmt.Sprintf("%s of %s on %s: %s fast, %s final; rows: %s.",
		strings.TrimSpace(d.Meter+" "+d.Unit), d.TenantID, d.Day,
		counted(d.FastEvents, "event"), humanize.Comma(d.FinalEvents), strings.Join(rows, "; "))
}
