package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tallyline/schemas/contract"
)

func newContract() *cobra.Command {
	cmd := &cobra.Command{
		Use: "contract", Short: "Check changes to an event's JSON Schema", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "check OLD NEW",
		Short: "Fail if a JSON Schema has changed incompatibly",
		Long: `Check lists what breaks the producers or the meters of OLD: a removed or renamed field, a changed
type, a new required field, and narrower values. New optional fields are compatible.`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			breaks, err := contract.Compare(args[0], args[1])
			if err != nil {
				return err
			}
			if len(breaks) == 0 {
				say(cmd.OutOrStdout(), "%s is compatible with %s.", args[1], args[0])
				return nil
			}
			printNotes(cmd.OutOrStdout(), breaks)
			return fmt.Errorf("%s has %s; give it a new major schema_version, and map both under input.versions",
				args[1], counted(len(breaks), "incompatible change"))
		},
	})
	return cmd
}
