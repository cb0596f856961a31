package main

import (
	"bufio"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/io/files"
	"tallyline/io/warehouse"

	"tallyline/internal/explain"
	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/transforms/aggregate"
)

// evidenceFlags say where to look for records.
type evidenceFlags struct {
	config, warehouse string
	inputs            []string
}

func (f *evidenceFlags) addTo(cmd *cobra.Command) {
	addConfigFlag(cmd, &f.config)
	addWarehouseFlag(cmd, &f.warehouse)
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "a `PATH` to search (default the files and archives that the warehouse knows)")
}

func (f *evidenceFlags) files(cmd *cobra.Command, c *config.Config, span calendar.Span) ([]files.File, error) {
	paths := f.inputs
	if len(paths) == 0 {
		err := withReader(cmd.Context(), f.warehouse, func(reader warehouse.Reader) (err error) {
			var gone []string
			if paths, gone, err = explain.Evidence(cmd.Context(), reader, c, span); len(gone) > 0 {
				say(cmd.ErrOrStderr(), "Left out, as moved or deleted: %s. --input names the files to search.", abridged(gone))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	in, err := run.OpenInput(paths, 1)
	return in.Files, err
}

// final is nil without a warehouse, which --input does not need.
func (f *evidenceFlags) final(cmd *cobra.Command, c *config.Config, slug string, q explain.Question) (final *explain.Final, err error) {
	err = withReader(cmd.Context(), f.warehouse, func(reader warehouse.Reader) error {
		found, err := explain.FinalOf(cmd.Context(), reader, c, slug, q.Tenant, q.Range)
		final = &found
		return err
	})
	if _, absent := errors.AsType[*warehouse.AbsentError](err); absent {
		return nil, nil
	}
	return final, err
}

func newExplain() *cobra.Command {
	var (
		evidence     evidenceFlags
		windows      rangeFlags
		q            explain.Question
		slug, format string
	)
	cmd := &cobra.Command{
		Use:   "explain (--meter M --tenant T RANGE | --key K)",
		Short: "List the records behind one number, or the fate of one event",
		Long: `Explain reads the records again, and judges them as a backfill does.

For a meter, a tenant and a range it lists each of the tenant's records: where it stands, whether it
counts, and if not, why. Those that count add up to the final number, or it says why they may not.
For a key, which is any part of an identity or an event_id, it lists each delivery and correction.`,
		Example: `  tallyline explain --meter api_calls --tenant t_1 --day 2026-03-12
  tallyline explain --key evt_1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := loadConfig(evidence.config)
			if err != nil {
				return err
			}
			if q.Range, err = windows.span(cmd, c); err != nil {
				return err
			}
			var final *explain.Final
			if !q.Range.Empty() {
				if final, err = evidence.final(cmd, c, slug, q); err != nil {
					return err
				}
			}
			if final != nil && final.Closed != nil {
				c = final.Closed
			}
			q.Meter = slices.Index(c.Slugs(), slug)
			if q.Key == "" && (q.Meter < 0 || q.Tenant == "" || q.Range.Empty()) {
				return wrongCall("give --key, or else --tenant, a range such as --day, and --meter with one of %s", strings.Join(c.Slugs(), ", "))
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			printer, err := newResultPrinter(out, format)
			if err != nil {
				return err
			}
			inputs, err := evidence.files(cmd, c, q.Range)
			if err != nil {
				return err
			}
			answer, err := explain.Ask(cmd.Context(), c, inputs, q)
			if err != nil {
				return err
			}
			e := &explanation{Question: q, config: c, totals: map[string]*aggregate.Total{}, dispositions: map[string]int{}}
			if err := errors.Join(e.list(printer, answer.Deliveries), out.Flush()); err != nil {
				return err
			}
			e.conclude(remarksTo(cmd, format), answer)
			if final != nil {
				e.compare(remarksTo(cmd, format), final)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&slug, "meter", "", "the meter's `SLUG`")
	cmd.Flags().StringVar(&q.Tenant, "tenant", "", "the `TENANT`")
	cmd.Flags().StringVar(&q.Key, "key", "", "an event's `KEY` or id")
	windows.addTo(cmd)
	evidence.addTo(cmd)
	addFormatFlag(cmd, &format)
	for _, other := range []string{"meter", "from", "day", "period"} {
		cmd.MarkFlagsMutuallyExclusive("key", other)
	}
	return cmd
}
