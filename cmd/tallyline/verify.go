package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tallyline/io/warehouse"
)

func newVerify() *cobra.Command {
	var location string
	var acceptLoss bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check a warehouse and an archive for damage",
		Long: `Verify reads every file of a warehouse, of an archive or of both, and compares it with the size and
checksum that it was written with. It says how to repair each fault, and exits with 1 if any matters.
On BigQuery it checks that each run still has all of its rows.

With --archive alone it checks no warehouse.

--accept-loss goes on without what cannot be restored. In a warehouse that is fast numbers, lists of
rejects and lost lists of files, but never final numbers, statements or settlements. In an archive it
is events, which are then never billed.`,
		Example: `  tallyline verify
  tallyline verify --warehouse tallyline-warehouse --archive archive`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return verifyWarehouse(cmd.Context(), cmd.OutOrStdout(), location, acceptLoss)
		},
	}
	addWarehouseFlag(cmd, &location)
	cmd.Flags().BoolVar(&acceptLoss, "accept-loss", false, "go on without what is lost or damaged")
	return cmd
}

func verifyWarehouse(ctx context.Context, out io.Writer, location string, acceptLoss bool) error {
	house, err := openWarehouse(location)
	if err != nil {
		return err
	}
	if files, ok := house.(warehouse.Mendable); ok && acceptLoss {
		accepted, err := files.AcceptLoss(ctx)
		printAccepted(out, accepted)
		if err != nil {
			return err
		}
	}
	verdict, err := house.Verify(ctx)
	if err != nil {
		return err
	}
	return printVerdict(out, "warehouse", verdict)
}

func printAccepted(out io.Writer, faults []*warehouse.Fault) {
	for _, fault := range faults {
		fmt.Fprintf(out, "Accepted: %s: %s.\n", printable(fault.Path), printable(fault.Problem))
	}
}

// printVerdict returns an error if any fault matters.
func printVerdict(out io.Writer, what string, verdict *warehouse.Verdict) error {
	damaged := false
	for _, fault := range verdict.Faults {
		heading, advice := "Damaged", "To repair"
		if fault.Harmless {
			heading, advice = "Harmless", "Note"
		}
		damaged = damaged || !fault.Harmless
		fmt.Fprintf(out, "%s: %s: %s.\n", heading, printable(fault.Path), printable(fault.Problem))
		fmt.Fprintf(out, "  %s: %s.\n", advice, printable(fault.Repair))
	}
	if damaged {
		return errors.New("the " + what + " is damaged")
	}
	fmt.Fprintf(out, "The %s has no damage that matters. Checked %s.\n", what, verdict.Checked)
	return nil
}
