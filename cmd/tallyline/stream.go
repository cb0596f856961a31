package main

import (
	"github.com/spf13/cobra"

	"tallyline/pipelines"
)

func newStream() *cobra.Command {
	var (
		common pipelineFlags
		inputs inputFlags
	)
	cmd := &cobra.Command{
		Use:   "stream --replay PATH...",
		Short: "Compute fast numbers",
		Long: `Stream runs the pipeline unbounded. With --replay it plays files in order of arrival, at full speed,
and publishes the fast numbers when they end. Late events go to late_events.`,
		Example: `  tallyline stream --replay events/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			input, err := inputs.input(args)
			if err != nil {
				return err
			}
			return common.meter(cmd, input, func() (*pipelines.Summary, error) { return setup.Replay(cmd.Context(), input) })
		},
	}
	inputs.addTo(cmd, "replay")
	common.addTo(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("replay"))
	return cmd
}
