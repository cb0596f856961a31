package main

import (
	"io"

	"github.com/spf13/cobra"

	"tallyline/internal/verify"
	"tallyline/io/notice"
)

func newVerify() *cobra.Command {
	var location string
	var options verify.Options
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a warehouse and an archive for damage",
		Long: `Verify reads every file of a warehouse, of an archive or of both, and compares it with the size and
checksum that it was written with. It says how to repair each fault, and exits with 1 if any matters.
On BigQuery it checks that each run still has all of its rows.

--accept-loss goes on without what cannot be restored. In a warehouse that is fast numbers, lists of
rejects and lost lists of files, but never final numbers, statements or settlements. In an archive it
is events, which are then never billed. With --archive it leaves alone a warehouse that is not named.`,
		Example: `  tallyline verify
  tallyline verify --warehouse tallyline-warehouse --archive archive`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			house, err := openWarehouse(location)
			if err != nil {
				return err
			}
			options.Warehouse = house
			options.WarehouseNamed = cmd.Flags().Changed("warehouse")
			options.Waiting = func(holder string) {
				notice.Printf("Waiting for %s, which holds the warehouse.", printable(holder))
			}
			return verify.Run(cmd.Context(), options, func(result verify.Result) {
				printVerifyResult(cmd.OutOrStdout(), result)
			})
		},
	}
	addWarehouseFlag(cmd, &location)
	cmd.Flags().StringArrayVar(&options.Archives, "archive", nil,
		"an archive's `FOLDER`, local or gs://; the flag can repeat")
	cmd.Flags().BoolVar(&options.AcceptLoss, "accept-loss", false, "go on without what is lost or damaged")
	return cmd
}

func printVerifyResult(w io.Writer, result verify.Result) {
	for _, fault := range result.Accepted {
		say(w, "Accepted: %s: %s.", fault.Path, fault.Problem)
	}
	if result.Verdict == nil {
		return
	}
	for _, fault := range result.Verdict.Faults {
		heading, advice := "Damaged", "To repair"
		if fault.Harmless {
			heading, advice = "Harmless", "Note"
		}
		say(w, "%s: %s: %s.", heading, fault.Path, fault.Problem)
		say(w, "  %s: %s.", advice, fault.Repair)
	}
	if !result.Damaged() {
		say(w, "The %s has no damage that matters. Checked %s.", result.Subject, result.Verdict.Checked)
	}
}
