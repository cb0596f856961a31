package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tallyline/schemas/tally"
)

// usageTable reads the workload usage with its times and quantities as they are spelled.
const usageTable = `CREATE TABLE usage AS FROM read_json('usage/*.json', columns = {
	event_id: 'VARCHAR', event_type: 'VARCHAR', schema_version: 'VARCHAR', tenant_id: 'VARCHAR',
  account_id: 'VARCHAR', resource_id: 'VARCHAR',
	quantity: 'JSON', unit: 'VARCHAR', occurred_at: 'VARCHAR', recorded_at: 'VARCHAR', idempotency_key: 'VARCHAR',
	dimensions: 'STRUCT(region VARCHAR, plan VARCHAR, api_version VARCHAR, status_code INT)'});
`

// variant is the workload usage in another format, shape or config.
type variant struct {
	name, input string
	config      string // if not the workload's own
	// differs says that it need not count as many events as the workload does.
	differs bool
}

func variants() []variant {
	all := []variant{
		{
			name:  "JSON Lines",
			input: "usage",
		},
		{name: "one file", input: "one.json"},
		{name: "10,000 files", input: "many"},
		{
			name:  "gzip",
			input: "gzip",
		},
		{name: "zstd", input: "zstd"},
		{name: "JSON array", input: "array.json"},
		{name: "CSV", input: "flat.csv"},
		{
			name:  "Parquet",
			input: "typed.parquet",
		},
		{name: "Avro, 100 a message", input: "batched"},
		{name: "Avro, 1 a message", input: "single"},
		{name: "CloudEvents", input: "cloud.json"},
		{name: "a year of sparse windows", input: "year.json"},
		{name: "all duplicates", input: "same.json", differs: true},
	}
	meter := func(slug, rest string) string {
		return fmt.Sprintf(
			"  - {slug: %s, eventType: api.request.completed, groupBy: {region: $.dimensions.region}, %s}\n",
			slug,
			rest,
		)
	}
	metered := func(name, meters string) {
		all = append(all, variant{name: name, input: "usage", config: "meters:\n" + meters, differs: true})
	}
	metered("COUNT", meter("m", "aggregation: COUNT"))
	for _, aggregation := range []string{"SUM", "MIN", "MAX", "AVG", "LATEST"} {
		metered(aggregation, meter("m", "aggregation: "+aggregation+", valueProperty: $.quantity"))
	}
	metered("UNIQUE_COUNT", meter("m", "aggregation: UNIQUE_COUNT, valueProperty: $.resource_id"))
	metered("top", meter("m", "aggregation: COUNT, top: {by: tenant_id, n: 100}"))
	metered("detail", meter("m", "aggregation: COUNT, detail: {id: $.event_id}"))
	var many string
	for i := range 200 {
		many += meter(fmt.Sprint("m", i),
			fmt.Sprintf(`aggregation: COUNT, filter: [{property: $.resource_id, eq: "route:/v1/r%d"}]`, i))
	}
	metered("200 meters", many)
	return all
}

// variety times a backfill and a replay of each variant, small and large, and prints a table of its own.
func variety(ctx context.Context, r *rig) ([]timing, error) {
	all := slices.DeleteFunc(variants(),
		func(v variant) bool { return r.only != "" && !strings.Contains(r.only+",JSON Lines", v.name) })
	rows := make([]string, len(all))
	for _, events := range []int64{smallEvents, r.events} {
		dir, err := r.generateVariants(ctx, events)
		if err != nil {
			return nil, err
		}
		var counted int64 // by the first backfill
		for i, v := range all {
			cells, err := r.variantCells(ctx, dir, v, events, &counted)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", v.name, err)
			}
			rows[i] += cells
		}
	}
	fmt.Println(
		"| Variant | Small backfill s | Small replay s | Backfill s | MB | Replay s | MB " +
			"|\n|---|--:|--:|--:|--:|--:|--:|",
	)
	for i, v := range all {
		fmt.Printf("| %s |%s\n", v.name, rows[i])
	}
	fmt.Println()
	return nil, nil
}

func (r *rig) generateVariants(ctx context.Context, events int64) (string, error) {
	dir, err := r.generate(ctx, workloads[0], events)
	if err != nil {
		return "", err
	}
	if _, err := r.duckDB(ctx, dir, usageTable+workloads[0].file("-variants.sql")); err != nil {
		return "", err
	}
	if err := r.archiveDay(ctx, dir, "one.json", "batched", 0, 100); err != nil {
		return "", err
	}
	return dir, r.archiveDay(ctx, dir, "one.json", "single", 0, 1)
}

// variantCells times a backfill and a replay. A backfill must count what the first one did.
func (r *rig) variantCells(ctx context.Context, dir string, v variant, events int64, counted *int64) (string, error) {
	const backfill, replay = "backfill --input", "stream --replay"
	cells := ""
	for _, command := range []string{backfill, replay} {
		t, counts, err := r.timeVariant(ctx, dir, v, command)
		if err != nil {
			return "", err
		}
		*counted = cmp.Or(*counted, counts.Counted)
		if counts.Read != events || !v.differs && command == backfill && counts.Counted != *counted {
			return "", fmt.Errorf("it read %d of %d events, and counted %d of %d",
				counts.Read, events, counts.Counted, *counted)
		}
		best, _ := t.seconds()
		progress("%s, %d events: %s took %.2f s.", v.name, events, command, best)
		cells += fmt.Sprintf(" %.2f |", best)
		if events == r.events {
			cells += fmt.Sprintf(" %.0f |", t.peakMB())
		}
	}
	return cells, nil
}

func (r *rig) timeVariant(
	ctx context.Context, dir string, v variant, command string,
) (t timing, counts tally.Counts, err error) {
	err = os.WriteFile(filepath.Join(dir, "variant.yaml"),
		[]byte(cmp.Or(v.config, workloads[0].file(".yaml"))), 0o666)
	if err != nil {
		return t, counts, err
	}
	for range r.repeat {
		s, err := r.tallyline(
			ctx,
			dir,
			append(strings.Fields(command), v.input, "--config", "variant.yaml", "--json")...)
		err = cmp.Or(
			err,
			json.Unmarshal(s.stdout, &counts),
			os.RemoveAll(filepath.Join(dir, defaultWarehouse)),
		)
		if err != nil {
			return t, counts, err
		}
		t.samples = append(t.samples, s)
	}
	return t, counts, nil
}
