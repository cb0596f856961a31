package main

import (
	"errors"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"

	"tallyline/internal/settle"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

func settlementCommands() []*cobra.Command { return []*cobra.Command{newSettle()} }

type settleFlags struct {
	pipelineFlags
	inputs                    inputFlags
	options                   settle.Options
	asOf, snapshotAt, entries string
	future                    bool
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
	flags.BoolVar(&f.future, "allow-future", false, "publish even if --as-of is over 31 days ahead")
	flags.StringVar(&f.snapshotAt, "snapshot-at", "", "the `TIME` by which rows without a version rank (default when their file was first read)")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show what would change, and publish nothing")
	flags.BoolVar(&f.options.Rebuild, "rebuild", false, "read the whole ledger from the warehouse, not from its index, and clear every party again")
	flags.StringVar(&f.entries, "entries", "", "also write the run's entries to this CSV `FILE`")
	flags.StringVar(&f.options.Subscription, "subscription", "", "follow the change stream of this `NAME`, as projects/P/subscriptions/S")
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
	if f.options.Subscription != "" {
		// On Flink a tick waits for a checkpoint to move the source's watermark, and at each step for its bundle to end.
		given := f.beam.Flink.Other
		f.beam.Flink.Other = map[string]string{"checkpointing_interval": "500", "finish_bundle_before_checkpointing": "true", "max_bundle_time_millis": "50"}
		maps.Copy(f.beam.Flink.Other, given)
	}
	setup, err := f.setup(cmd)
	if err != nil {
		if setup.Config, err = config.WithoutMeters(err); err == nil {
			setup.Warehouse, err = openWarehouse(f.warehouse)
		}
	}
	if err == nil {
		err = f.readOptions(cmd, args, setup.Config)
	}
	if err != nil {
		return err
	}
	entries, err := newEntryLog(f.entries, append([]files.File{{Path: f.config}}, f.options.Files...))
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
	if errors.As(err, new(*settle.EarlierAsOfError)) {
		err = callError{err}
	}
	switch err = errors.Join(err, entries.close(err == nil)); {
	case summary == nil:
	case f.json:
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), summary))
	default:
		printSettlement(cmd.OutOrStdout(), summary)
		if summary.State == settle.DryRun {
			entries.show(cmd.OutOrStdout(), summary.Applications+summary.Reversals)
		}
	}
	return err
}

// mostDaysAhead lets a run settle the end of this month, but not a mistyped year.
const mostDaysAhead = 31

func (f *settleFlags) readOptions(cmd *cobra.Command, args []string, c *config.Config) (err error) {
	o := &f.options
	if cmd.Flags().Changed("subscription") && !pubsub.ValidName(o.Subscription, "subscriptions") {
		return wrongCall("--subscription %q is not of the form projects/P/subscriptions/S", o.Subscription)
	}
	if o.Subscription != "" && o.Archive == "" {
		return wrongCall("--archive names no folder")
	}
	if cmd.Flags().Changed("skip-to") && (o.Subscription == "" || o.SkipTo < 1) {
		return wrongCall("--skip-to takes the number of a segment, and needs --subscription")
	}
	if cmd.Flags().Changed("leftovers") && o.Leftovers != settle.DeleteLeftovers && o.Leftovers != settle.KeepLeftovers {
		return wrongCall("--leftovers is delete or keep, not %q", o.Leftovers)
	}
	if cmd.Flags().Changed("as-of") {
		date, err := time.Parse(time.DateOnly, f.asOf)
		if err != nil || date.Year() < 2000 || date.Year() >= 2200 {
			return wrongCall("--as-of %q is not a date from 2000 on, such as 2026-03-31", f.asOf)
		}
		o.AsOf = calendar.DayOf(date)
		if today := c.Calendar().Day(time.Now().UnixNano()); o.AsOf > today+mostDaysAhead && !o.DryRun && !f.future {
			return wrongCall("--as-of %s is over %d days after today, %s; add --dry-run to look at that day, or --allow-future to publish it", o.AsOf, mostDaysAhead, today)
		}
	}
	if cmd.Flags().Changed("snapshot-at") {
		nanos, err := (&instant.Parser{Zone: c.Timezone.Location()}).Parse([]byte(f.snapshotAt))
		if err != nil {
			return wrongCall("--snapshot-at %q is not a time from 2000 on, such as 2026-03-31T18:00:00Z", f.snapshotAt)
		}
		o.SnapshotAt = time.Unix(0, nanos)
	}
	o.Input, err = f.inputs.input(args)
	return err
}

// watchChanges shows the opening run of a change stream, and then a line now and then as changes come.
func watchChanges(w io.Writer, opened func()) func(*settle.Summary) {
	var read int64
	var behind bool
	var shown time.Time
	return func(s *settle.Summary) {
		if s.State != tables.Running {
			opened()
			read, behind = 0, s.Behind > 0
			printSettlement(w, s)
			say(w, "Following the change stream, until Ctrl-C.")
		} else if behind && s.Behind == 0 {
			behind = false
			say(w, "All parties are cleared as of %s.", s.AsOf)
		} else if s.Read != read && time.Since(shown) >= 5*time.Second {
			read, shown = s.Read, time.Now()
			say(w, "%s read %d, applied %d, stale %d, conflict %d, skipped %d, rejected %d; entries %d", shown.UTC().Format(time.RFC3339),
				s.Read, s.Applied, s.Stale, s.Conflict, s.Skipped, s.Rejected, s.Applications+s.Reversals)
		}
	}
}
