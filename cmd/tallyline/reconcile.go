package main

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"tallyline/pipelines"
)

func newReconcile() *cobra.Command {
	var (
		common  pipelineFlags
		windows rangeFlags
	)
	cmd := &cobra.Command{
		Use:   "reconcile",
		Short: "Compare fast with final numbers",
		Long: `Reconcile compares fast with final numbers in the windows that both cover, and writes each
difference, with its cause, to the view divergence.

It exits with 3 if a difference is unexplained, or if the explained ones of a tenant's meter over a
day are past both reconcile.tolerance and reconcile.minEvents.`,
		Example: `  tallyline reconcile --day 2026-03-12`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			span, err := windows.span(cmd, setup.Config)
			if err != nil {
				return err
			}
			found, err := setup.Reconcile(cmd.Context(), span)
			if err != nil {
				return err
			}
			if common.json {
				err = printJSON(cmd.OutOrStdout(), found)
			} else {
				printReconciliation(cmd.OutOrStdout(), found)
			}
			if err == nil && len(found.Findings) > 0 {
				return errDivergence
			}
			return err
		},
	}
	windows.addTo(cmd)
	common.addTo(cmd)
	return cmd
}

func printReconciliation(w io.Writer, r *pipelines.Reconciliation) {
	if r.Windows == 0 {
		say(w, "Run %s compared nothing: no window has both fast and final numbers.", r.RunID)
	} else {
		say(w, "Run %s compared %s in %s.", r.RunID, counted(r.Compared, "row"), counted(r.Windows, "meter window"))
		say(w, "")
		agree := r.Compared
		for _, n := range r.Causes {
			agree -= n
		}
		say(w, "  %-12s %13s", "agree", humanize.Comma(agree))
		for _, cause := range slices.Sorted(maps.Keys(r.Causes)) {
			say(w, "  %-12s %13s", cause, humanize.Comma(r.Causes[cause]))
		}
		say(w, "")
	}
	if r.OnlyFast > 0 {
		say(w, "Not compared, as no backfill covers them: %s.", counted(r.OnlyFast, "meter window"))
	}
	if r.OnlyFinal > 0 {
		say(w, "Not compared, as no stream covers them: %s.", counted(r.OnlyFinal, "meter window"))
	}
	const shown = 10
	for _, f := range r.Findings[:min(len(r.Findings), shown)] {
		why := "explained, but past the tolerance"
		if f.Unexplained > 0 {
			why = counted(f.Unexplained, "unexplained row")
		}
		say(w, "Alarm: %s of %s on %s: %s fast, %s final; %s.",
			strings.TrimSpace(f.Meter+" "+f.Unit), f.TenantID, f.Day, counted(f.FastEvents, "event"), humanize.Comma(f.FinalEvents), why)
	}
	if len(r.Findings) > shown {
		say(w, "The view divergence has the rows of these and of %s.", counted(len(r.Findings)-shown, "other alarm"))
	}
}
