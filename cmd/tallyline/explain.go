package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/internal/explain"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

type explainFlags struct {
	question                  explain.Question
	windows                   rangeFlags
	config, warehouse, format string
	inputs                    []string
}

func newExplain() *cobra.Command {
	var f explainFlags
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
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.question.Meter, "meter", "", "the meter's `SLUG`")
	flags.StringVar(&f.question.Tenant, "tenant", "", "the `TENANT`")
	flags.StringVar(&f.question.Key, "key", "", "an event's `KEY` or id")
	f.windows.addTo(cmd)
	addConfigFlag(cmd, &f.config)
	addWarehouseFlag(cmd, &f.warehouse)
	flags.StringArrayVar(&f.inputs, "input", nil,
		"a `PATH` to search (default the files and archives that the warehouse knows)")
	addFormatFlag(cmd, &f.format)
	for _, other := range []string{"meter", "from", "day", "period"} {
		cmd.MarkFlagsMutuallyExclusive("key", other)
	}
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command) error {
	c, err := loadConfig(f.config)
	if err != nil {
		return err
	}
	q := f.question
	if q.Range, err = f.windows.span(cmd, c); err != nil {
		return err
	}
	final, err := f.final(cmd, c, q)
	if err != nil {
		return err
	}
	if final != nil && final.Closed != nil {
		c = final.Closed
	}
	meter := slices.Index(c.Slugs(), q.Meter)
	if q.Key == "" && (meter < 0 || q.Tenant == "" || q.Range.Empty()) {
		return wrongCall("give --key, or else --tenant, a range such as --day, and --meter with one of %s",
			strings.Join(c.Slugs(), ", "))
	}
	printer, err := newResultPrinter(cmd.OutOrStdout(), f.format)
	if err != nil {
		return err
	}

	evidence, err := f.evidence(cmd, c, q)
	if err != nil {
		return err
	}
	answer, err := explain.Ask(cmd.Context(), c, evidence, q)
	if err != nil {
		return err
	}
	err = printRows(printer, deliveryColumns, answer.Deliveries, deliveryCells)
	if err != nil || q.Key != "" {
		return err
	}
	remarks := remarksTo(cmd, f.format)
	printTotals(remarks, answer, &c.Meters[meter], q.Tenant)
	if final != nil {
		printAgainstFinal(remarks, answer, final, q.Meter)
	}
	return nil
}

// final is nil without a range, and without a warehouse, which --input does not need.
func (f *explainFlags) final(cmd *cobra.Command, c *config.Config, q explain.Question) (*explain.Final, error) {
	if q.Range.Empty() {
		return nil, nil
	}
	var final *explain.Final
	err := withReader(cmd.Context(), f.warehouse, func(reader warehouse.Reader) (err error) {
		final, err = explain.FinalOf(cmd.Context(), reader, c, q)
		return err
	})
	if _, absent := errors.AsType[*warehouse.AbsentError](err); absent {
		return nil, nil
	}
	return final, err
}

// evidence is --input, or else the files that the warehouse knows.
func (f *explainFlags) evidence(cmd *cobra.Command, c *config.Config, q explain.Question) (explain.Evidence, error) {
	evidence := explain.Evidence{Paths: f.inputs}
	if len(f.inputs) > 0 {
		return evidence, nil
	}
	err := withReader(cmd.Context(), f.warehouse, func(reader warehouse.Reader) (err error) {
		evidence, err = explain.FindEvidence(cmd.Context(), reader, c.Calendar(), q.Range)
		return err
	})
	if len(evidence.Gone) > 0 {
		say(cmd.ErrOrStderr(), "Left out, as moved or deleted: %s. --input names the files to search.",
			abridged(evidence.Gone))
	}
	return evidence, err
}

var deliveryColumns = []string{
	"source", "position", "tenant_id", "event_type", "occurred_at", "arrived_at",
	"disposition", "in_stream", "value", "note",
}

func deliveryCells(d explain.Delivery) []warehouse.Cell {
	return []warehouse.Cell{
		warehouse.TextCell(d.Source),
		warehouse.TextCell(d.Position),
		warehouse.TextCell(string(d.Event.Tenant)),
		warehouse.TextCell(d.EventType),
		timeCell(d.Event.Occurred),
		timeCell(d.Event.Arrival),
		warehouse.TextCell(d.Disposition.String()),
		warehouse.TextCell(d.InStream),
		warehouse.TextCell(d.Value),
		warehouse.TextCell(d.Note),
	}
}

func timeCell(nanos int64) warehouse.Cell {
	if nanos == 0 {
		return warehouse.Cell{}
	}
	return warehouse.TextCell(instant.Format(nanos))
}

func printTotals(w io.Writer, answer *explain.Answer, m *config.Meter, tenant string) {
	counts := maps.Collect(answer.Counts.All())
	var parts []string
	for _, disposition := range slices.Sorted(maps.Keys(counts)) {
		if counts[disposition] > 0 {
			parts = append(parts, fmt.Sprint(counts[disposition], " ", disposition))
		}
	}
	if len(parts) > 0 {
		say(w, "Records: %s.", strings.Join(parts, ", "))
	}
	for _, unit := range slices.Sorted(maps.Keys(answer.Totals)) {
		total := answer.Totals[unit]
		text := "too large to hold"
		if value := total.Value(); value != nil {
			text = strings.TrimSpace(value.String() + " " + unit)
		}
		say(w, "The %s of %s is %s.", m.Aggregation, counted(total.Events(), "counted event"), text)
	}
	switch {
	case len(answer.Totals) > 0:
	case len(answer.Deliveries) > 0:
		say(w, "None counts for %s; the notes say why.", m.Slug)
	case len(answer.OtherTenants) > 0:
		say(w, "No record in the range has the tenant %q. Some have %s.",
			tenant, strings.Join(answer.OtherTenants, ", "))
	default:
		say(w, "These files have no record in the range, of any tenant.")
	}
}

// printAgainstFinal says what sets the total apart from the final number.
func printAgainstFinal(w io.Writer, answer *explain.Answer, final *explain.Final, slug string) {
	if final.Closed != nil {
		say(w, "The range is closed, so this is by the definition of %s that its final numbers have, "+
			"and not by the config's.", slug)
	}
	switch {
	case len(final.Redefined) > 0:
		say(w, "This may not be the final number: in %s, that has another definition of %s. "+
			"Explain a closed month by itself, and backfill an open one.", abridged(final.Redefined), slug)
	case len(final.Stale) > 0:
		say(w, "This may not be the final number, which is stale on %s; run a backfill.", abridged(final.Stale))
	case answer.Counts.Counted != final.Events:
		say(w, "This is not the final number, which counts %s: "+
			"the range is not backfilled from just these records.", counted(final.Events, "event"))
	}
}
