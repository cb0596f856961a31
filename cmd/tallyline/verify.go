package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tallyline/io/archive"
	"tallyline/io/warehouse"
)

func newVerify() *cobra.Command {
	var location string
	var archives []string
	var acceptLoss bool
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
			named := len(archives) == 0 || cmd.Flags().Changed("warehouse")
			err := verifyWarehouse(cmd.Context(), cmd.OutOrStdout(), location, acceptLoss && named)
			if !named && errors.As(err, new(*warehouse.AbsentError)) {
				err = nil
			}
			for _, dir := range archives {
				err = errors.Join(err, verifyArchive(cmd.OutOrStdout(), dir, acceptLoss))
			}
			return err
		},
	}
	addWarehouseFlag(cmd, &location)
	cmd.Flags().StringArrayVar(&archives, "archive", nil, "an archive's `FOLDER`, local or gs://; the flag can repeat")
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

func verifyArchive(out io.Writer, dir string, acceptLoss bool) error {
	if acceptLoss {
		accepted, err := archive.AcceptLoss(dir)
		printAccepted(out, archiveFaults(accepted))
		if err != nil {
			return err
		}
	}
	checked, faults, err := archive.Verify(dir)
	if err != nil {
		return err
	}
	verdict := &warehouse.Verdict{Checked: fmt.Sprintf("%d files", checked), Faults: archiveFaults(faults)}
	return printVerdict(out, "archive "+printable(dir), verdict)
}

func archiveFaults(faults []archive.Fault) []*warehouse.Fault {
	converted := make([]*warehouse.Fault, len(faults))
	for i, fault := range faults {
		converted[i] = &warehouse.Fault{Path: fault.Path, Problem: fault.Problem, Repair: fault.Repair}
	}
	return converted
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
