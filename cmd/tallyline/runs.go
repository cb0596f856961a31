package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/measure"
)

func newRuns() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List runs, and compare, publish or revert a backfill",
		Long: `To recalculate under changed meters: backfill --draft, then runs diff, then runs publish. Readers
see the old numbers or the new, and no run's rows are ever destroyed, so runs revert goes back.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newRunsList(), newRunsDiff(),
		newRunsSwitch("publish", "Make a draft's numbers the final ones", "Published", backfill.PublishRun),
		newRunsSwitch("revert", "Bring back the final numbers that a run replaced", "Reverted", backfill.RevertRun))
	return cmd
}

const runsListSQL = `SELECT run_id, state, started_at, range_from, range_to, read, counted, rejected,
  COALESCE(error, note) AS note
FROM runs ORDER BY started_at, run_id`

func newRunsList() *cobra.Command {
	var location, format string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the runs, oldest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printQuery(cmd, location, format, func(warehouse.Reader) (string, error) {
				return runsListSQL, nil
			})
		},
	}
	addReadFlags(cmd, &location, &format)
	return cmd
}

func newRunsDiff() *cobra.Command {
	var location, format string
	var byWindow bool
	additive := strings.Join(measure.Names((*measure.Aggregation).Additive), " and ")
	cmd := &cobra.Command{
		Use:   "diff ID",
		Short: "Show what a draft would change, or what a published run did",
		Long: `Diff lists each meter, tenant and day whose final numbers the run changes. A day has values only for
` + additive + `; --windows shows them for every aggregation.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printQuery(cmd, location, format, func(reader warehouse.Reader) (string, error) {
				return backfill.DiffQuery(cmd.Context(), reader, args[0], byWindow)
			})
		},
	}
	cmd.Flags().BoolVar(&byWindow, "windows", false, "list each series and window")
	addReadFlags(cmd, &location, &format)
	return cmd
}

// switchFunc publishes or reverts the backfill with an id.
type switchFunc func(ctx context.Context, s run.Setup, id string, consent claims.Consent) (backfill.Switch, error)

func newRunsSwitch(verb, short, done string, do switchFunc) *cobra.Command {
	var common pipelineFlags
	var consent claims.Consent
	cmd := &cobra.Command{
		Use:   verb + " ID",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			switched, err := do(cmd.Context(), setup, args[0], consent)
			if err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "%s %s, for %s.", done, args[0], abridged(switched.Days))
			printNotes(cmd.OutOrStdout(), droppedNotes(switched.Dropped, "Dropped"))
			return nil
		},
	}
	addWriterFlags(cmd, &common)
	addConsentFlags(cmd, &consent)
	return cmd
}
