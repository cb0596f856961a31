package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/io/files"
	"tallyline/io/ingest"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

type settleFlags struct {
	pipelineFlags
	inputs                    inputFlags
	options                   settle.Options
	asOf, snapshotAt, entries string
}

func newSettle() *cobra.Command {
	var f settleFlags
	cmd := &cobra.Command{
		Use:   "settle [--input PATH...] [--statements] [--subscription NAME --archive DIR]",
		Short: "Clear bills against invoices and payments, oldest first",
		Long: `Settle adds documents to those in the warehouse, clears each party's bills oldest first, and appends
what differs from before as entries. Reading anything twice changes nothing. With no input it clears
the stored documents again, as of another day or by a changed config.

Files and messages hold documents, or the changes that Debezium or Canal report of them. With
--subscription it goes on until Ctrl-C or SIGTERM. After any stop or crash, starting it again loses nothing.

The results are the views allocations, settlement_entries, bill_status and arrears.`,
		Example: `  tallyline settle --input history/ --as-of 2026-03-31
  tallyline settle --config new-rule.yaml --dry-run --entries changes.csv
  tallyline settle --subscription projects/P/subscriptions/binlog --archive changes/`,
		RunE: f.run,
	}
	f.inputs.addTo(cmd, "input")
	flags := cmd.Flags()
	flags.BoolVar(&f.options.Statements, "statements", false, "take closed statement lines as bills")
	flags.StringVar(&f.asOf, "as-of", "", "count documents dated up to this `DATE` (default today)")
	flags.BoolVar(&f.options.AllowFuture, "allow-future", false, "publish even if --as-of is over 31 days ahead")
	flags.StringVar(&f.snapshotAt, "snapshot-at", "",
		"the `TIME` by which rows without a version rank (default when their file was first read)")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show what would change, and publish nothing")
	flags.BoolVar(&f.options.Rebuild, "rebuild", false,
		"read the whole ledger from the warehouse, not from its index, and clear every party again")
	flags.StringVar(&f.entries, "entries", "", "also write the run's entries to this CSV `FILE`")
	flags.StringVar(&f.options.Subscription, "subscription", "",
		"follow the change stream of this `NAME`, as projects/P/subscriptions/S")
	flags.StringVar(&f.options.Archive, "archive", "", "the `FOLDER`, local or gs://, that keeps every message")
	flags.Int64Var(&f.options.SkipTo, "skip-to", 0,
		"go on although the archive has lost unsettled segments before this `SEGMENT`")
	flags.StringVar(&f.options.Leftovers, "leftovers", "",
		"`delete` or keep the documents that the files made only under an earlier mapping")
	f.addTo(cmd)
	cmd.MarkFlagsRequiredTogether("subscription", "archive")
	cmd.MarkFlagsMutuallyExclusive("subscription", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("subscription", "entries")
	return cmd
}

func (f *settleFlags) run(cmd *cobra.Command, args []string) error {
	setup, err := f.setupWithoutMeters(cmd)
	if err != nil {
		return err
	}
	if err := f.readOptions(cmd, args, setup.Config); err != nil {
		return err
	}
	entries, err := f.openEntries()
	if err != nil {
		return err
	}
	if f.options.DryRun || f.entries != "" {
		f.options.Entries = entries.add
	}
	stopProgress := sync.OnceFunc(showProgress(cmd.ErrOrStderr(), f.options.Files))
	f.options.Watch = watchChanges(cmd.ErrOrStderr(), stopProgress)

	summary, err := settle.Run(cmd.Context(), setup, f.options)
	stopProgress()
	if errors.As(err, new(*settle.EarlierAsOfError)) || errors.As(err, new(*settle.FarAsOfError)) {
		err = callError{err}
	}
	if entries.file != nil {
		err = errors.Join(err, entries.file.Close(err == nil))
	}
	if summary == nil {
		return err
	}
	if f.json {
		return errors.Join(err, printJSON(cmd.OutOrStdout(), summary))
	}
	printSettlement(cmd.OutOrStdout(), summary)
	if summary.State == settle.DryRun {
		entries.show(cmd.OutOrStdout(), summary.Applications+summary.Reversals)
	}
	return err
}

// setupWithoutMeters is setup for a config that need not have any meters.
func (f *settleFlags) setupWithoutMeters(cmd *cobra.Command) (run.Setup, error) {
	if f.options.Subscription != "" {
		f.beam.Flink.Other = settle.FlinkOptions(f.beam.Flink.Other)
	}
	setup, err := f.setup(cmd)
	if err == nil {
		return setup, nil
	}
	if setup.Config, err = config.WithoutMeters(err); err != nil {
		return setup, err
	}
	setup.Warehouse, err = openWarehouse(f.warehouse)
	return setup, err
}

func (f *settleFlags) readOptions(cmd *cobra.Command, args []string, c *config.Config) (err error) {
	o := &f.options
	given := cmd.Flags().Changed
	if given("subscription") {
		if err := ingest.CheckName(o.Subscription); err != nil {
			return wrongCall("--subscription %v", err)
		}
	}
	switch {
	case o.Subscription != "" && o.Archive == "":
		return wrongCall("--archive names no folder")
	case given("skip-to") && (o.Subscription == "" || o.SkipTo < 1):
		return wrongCall("--skip-to takes the number of a segment, and needs --subscription")
	case given("leftovers") && o.Leftovers != settle.DeleteLeftovers && o.Leftovers != settle.KeepLeftovers:
		return wrongCall("--leftovers is delete or keep, not %q", o.Leftovers)
	}
	if given("as-of") {
		if err := f.readAsOf(); err != nil {
			return err
		}
	}
	if given("snapshot-at") {
		nanos, err := (&instant.Parser{Zone: c.Timezone.Location()}).Parse([]byte(f.snapshotAt))
		if err != nil {
			return wrongCall("--snapshot-at %q is not a time from 2000 on, such as 2026-03-31T18:00:00Z", f.snapshotAt)
		}
		o.SnapshotAt = time.Unix(0, nanos)
	}
	o.Input, err = f.inputs.input(args)
	return err
}

func (f *settleFlags) readAsOf() error {
	date, err := time.Parse(time.DateOnly, f.asOf)
	if err != nil || !calendar.Plausible(date) {
		return wrongCall("--as-of %q is not a date from 2000 on, such as 2026-03-31", f.asOf)
	}
	f.options.AsOf = calendar.DayOf(date)
	return nil
}

func (f *settleFlags) openEntries() (*entryLog, error) {
	if f.entries == "" {
		return new(entryLog), nil
	}
	existing, _ := os.Stat(f.entries) // nil if there is none
	isSame := func(input files.File) bool {
		info, err := os.Stat(input.Path)
		return err == nil && os.SameFile(existing, info)
	}
	if isSame(files.File{Path: f.config}) || slices.ContainsFunc(f.options.Files, isSame) {
		return nil, wrongCall("--entries %s is a file that the run reads; name another", f.entries)
	}
	file, err := settle.CreateEntryFile(f.entries)
	if err != nil {
		return nil, fmt.Errorf("--entries: %w", err)
	}
	return &entryLog{file: file}, nil
}
