package main

import (
	"github.com/spf13/cobra"

	"tallyline/internal/starter"
	"tallyline/io/files"
)

func newInit() *cobra.Command {
	return &cobra.Command{
		Use:   "init FILE...",
		Short: "Print a starting config from sample files, or from an OpenMeter config",
		Long: `Init reads the first records of the files, and prints a config that meters them. Its comments say
what was guessed. Given an OpenMeter config, it prints one with the same meters.`,
		Example: `  tallyline init events.csv > tallyline.yaml`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			inputs, err := files.Match(args)
			if err != nil {
				return err
			}
			text, err := starter.Config(inputs)
			if err == nil {
				_, err = cmd.OutOrStdout().Write([]byte(text))
			}
			return err
		},
	}
}
