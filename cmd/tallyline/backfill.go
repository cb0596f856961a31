package main

import (
	"github.com/spf13/cobra"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/run"
)

func newBackfill() *cobra.Command {
	var (
		common   pipelineFlags
		inputs   inputFlags
		windows  rangeFlags
		options  backfill.Options
		accepted string
	)
	cmd := &cobra.Command{
		Use:   "backfill --input PATH...",
		Short: "Compute final numbers from files",
		Long: `Backfill computes final numbers, and publishes all of them or none.

With a range it replaces that range. Without one it computes each billing day that is new, or stale:
touched by records, or by a changed meter, that the day's last run did not see.`,
		Example: `  tallyline backfill --input events/
  tallyline backfill --input 'exports/*.csv.gz' --day 2026-03-12`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if accepted != "" && accepted != "retries" {
				return wrongCall("--accept takes only retries, not %q", accepted)
			}
			options.AcceptRetries = accepted != ""
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			if options.Range, err = windows.span(cmd, setup.Config); err != nil {
				return err
			}
			if options.Input, err = inputs.input(args); err != nil {
				return err
			}
			return common.meter(cmd, options.Input, func() (*run.Summary, error) {
				return backfill.Run(cmd.Context(), setup, options)
			})
		},
	}
	inputs.addTo(cmd, "input")
	windows.addTo(cmd)
	common.addTo(cmd)
	addConsentFlags(cmd, &options.Consent)
	cmd.Flags().BoolVar(&options.Draft, "draft", false, "compute without publishing; see 'tallyline runs'")
	cmd.Flags().StringVar(&accepted, "accept", "",
		"go on although `retries` of an archive's pruned events may count again")
	cobra.CheckErr(cmd.MarkFlagRequired("input"))
	return cmd
}

func addConsentFlags(cmd *cobra.Command, consent *claims.Consent) {
	cmd.Flags().BoolVar(&consent.Replace, "replace", false,
		"compute days without files that their numbers came from, and list those")
	cmd.Flags().BoolVar(&consent.Restate, "restate", false,
		"allow changing a closed period other than through new records")
}
