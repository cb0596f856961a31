package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
)

// questionFlags are those of usage, top and quota.
type questionFlags struct{ config, warehouse, format, meter, tenant string }

func (f *questionFlags) addTo(cmd *cobra.Command) {
	addConfigFlag(cmd, &f.config)
	addWarehouseFlag(cmd, &f.warehouse)
	addFormatFlag(cmd, &f.format)
	cmd.Flags().StringVar(&f.meter, "meter", "", "the meter's `SLUG`, if the config has several")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "one `TENANT` (default all)")
}

func (f *questionFlags) meterOf(c *config.Config) (string, error) {
	switch {
	case f.meter != "":
		return f.meter, nil
	case len(c.Meters) == 1:
		return c.Meters[0].Slug, nil
	}
	return "", wrongCall("give --meter; the config has %s: %s", counted(len(c.Meters), "meter"),
		strings.Join(c.Slugs(), ", "))
}

// answerTable is an answer to print.
type answerTable struct {
	names  []string
	rows   [][]warehouse.Cell
	remark string
}

func (f *questionFlags) ask(cmd *cobra.Command, ask func(*config.Config, *query.Answers) (*answerTable, error)) error {
	const mostRows = 2_000_000
	printer, err := newResultPrinter(cmd.OutOrStdout(), f.format)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("tenant") && f.tenant == "" { // as from an unset variable, which must not mean all
		return wrongCall("--tenant names no tenant")
	}
	c, err := config.Load(f.config)
	if err != nil {
		return err
	}
	house, err := openWarehouse(f.warehouse)
	if err != nil {
		return err
	}
	a := query.New(c, house, query.Options{Brief: true, MaxRows: mostRows})
	defer a.Close()
	s, err := ask(c, a)
	if errors.As(err, new(*query.Refusal)) {
		return callError{err}
	} else if err != nil {
		return err
	}
	err = printRows(printer, s.names, s.rows, func(row []warehouse.Cell) []warehouse.Cell { return row })
	if err == nil && s.remark != "" {
		say(remarksTo(cmd, f.format), "%s", s.remark)
	}
	return err
}

// selectionFlags choose some of a meter's events.
type selectionFlags struct {
	questionFlags
	span       rangeFlags
	last, zone string
	where      []string
}

func (f *selectionFlags) addTo(cmd *cobra.Command) {
	f.questionFlags.addTo(cmd)
	f.span.addTo(cmd)
	cmd.Flags().StringVar(&f.last, "last", "60m",
		"the `LENGTH` of time up to the end of the open window: minutes, or such as 90m, 2h, 7d")
	cmd.Flags().StringVar(&f.zone, "timezone", "",
		"the `ZONE` of the range and the buckets, such as Asia/Tokyo (default the config's)")
	cmd.Flags().StringArrayVar(&f.where, "where", nil,
		"only events with `NAME=VALUE`, for a dimension or detail property; repeat a name for any of several values")
	cmd.MarkFlagsMutuallyExclusive("last", "from", "day", "period")
}

func (f *selectionFlags) selection(
	cmd *cobra.Command, c *config.Config,
) (s query.Selection, zone *time.Location, err error) {
	s = query.Selection{Tenant: f.tenant, Where: map[string][]string{}}
	if s.Meter, err = f.meterOf(c); err != nil {
		return s, nil, err
	}
	for _, filter := range f.where {
		name, value, ok := strings.Cut(filter, "=")
		if !ok {
			return s, nil, wrongCall("--where %q is not NAME=VALUE, such as country=DE", filter)
		}
		s.Where[name] = append(s.Where[name], value)
	}
	local := *c
	if cmd.Flags().Changed("timezone") && local.Timezone.UnmarshalYAML(&yaml.Node{Value: f.zone}) != nil {
		return s, nil, wrongCall("--timezone %q is not a time zone, such as UTC or Asia/Shanghai", f.zone)
	}
	span, err := f.span.span(cmd, &local)
	zone = local.Timezone.Location()
	if err != nil || !span.Empty() {
		s.From, s.To = time.Unix(0, span.From), time.Unix(0, span.To)
		return s, zone, err
	}
	length := f.last
	if _, err := strconv.Atoi(length); err == nil {
		length += "m"
	}
	if (*config.Duration)(&s.Last).UnmarshalYAML(&yaml.Node{Value: length}) != nil || s.Last == 0 {
		return s, nil, wrongCall("--last %q is not a length of time above zero, such as 60m, 2h or 7d", f.last)
	}
	if !cmd.Flags().Changed("last") { // the default fits any window
		window := time.Duration(c.Window)
		s.Last = (s.Last + window - 1) / window * window
	}
	return s, zone, nil
}

func remarkOn(h query.Heading, zone *time.Location, rows int) string {
	remark := fmt.Sprintf("%s of %s from %s to %s: %s numbers.", h.Aggregation, h.Meter,
		h.From.In(zone).Format(time.RFC3339), h.To.In(zone).Format(time.RFC3339), h.Source)
	if h.Redefined {
		remark += " Some of the range was computed with another definition of the meter, " +
			"so values and keys may mean something else there; backfill it."
	} else if rows == 0 {
		remark += " They hold no such events."
	}
	return remark
}

func readingCells(unit string, r query.Reading) []warehouse.Cell {
	return []warehouse.Cell{
		warehouse.TextCell(unit),
		warehouse.DecimalCell(r.Value),
		warehouse.IntegerCell(r.Events),
		warehouse.TextCell(r.Source),
	}
}
