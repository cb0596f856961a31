package backfill

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// waitingRecords is those that the last reading of their file left among the rejects, to wait for
// other deliveries of their identity. It has their arrivals, by identity as package index has it.
type waitingRecords map[uint64][]int64

func loadWaiting(ctx context.Context, house warehouse.Warehouse, past *history) (waitingRecords, error) {
	var runs []string
	for _, source := range past.last {
		if source.Waiting != nil {
			runs = append(runs, source.RunID)
		}
	}
	waiting := waitingRecords{}
	if len(runs) == 0 {
		return waiting, nil
	}
	reader, err := house.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	query := fmt.Sprintf("SELECT DISTINCT key FROM %s WHERE run_id IN (%s) AND key LIKE 'waiting %%'",
		tables.RejectRows.Name, reader.Dialect().List(claims.SortedOnce(runs)))
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		identity, arrival, err := tally.ParseWaitingKey(row[0].Text)
		waiting[identity] = append(waiting[identity], arrival)
		return err
	})
	return waiting, err
}

// waitingVoids returns the voids that have yet to meet their event. One that has none in this run
// may have met it in an earlier one, unless this has read all files behind the final numbers.
func waitingVoids(
	all []tally.Correction, before waitingRecords, seen *seenRecords, readAll bool,
) (voids []tally.Correction, err error) {
	for _, c := range all {
		if c.Void == nil {
			continue
		}
		readUpTo, err := seen.upTo(c.File, 0)
		if err != nil {
			return nil, err
		}
		if readAll || c.Void.Number > readUpTo || slices.Contains(before[c.Identity], c.Arrival) {
			voids = append(voids, c)
		}
	}
	slices.SortFunc(voids, func(a, b tally.Correction) int {
		if a.File == b.File {
			return int(a.Void.Number - b.Void.Number)
		}
		return strings.Compare(a.Void.Origin.Source, b.Void.Origin.Source)
	})
	return voids, nil
}

// rejectVoids moves waiting voids from the run's corrected records to its rejects, and counts them
// in the rows of their files.
func rejectVoids(r *run.Run, voids []tally.Correction, sources []tables.Source) error {
	days := r.Config.Calendar()
	rows := make([]tables.Reject, len(voids))
	for i, c := range voids {
		source := &sources[c.File]
		if source.Waiting == nil {
			source.Waiting = new(int64)
		}
		*source.Waiting++
		rows[i] = tables.Reject{
			RunID:       r.Row.RunID,
			Key:         tally.WaitingKey(c.Identity, c.Arrival),
			Reason:      tally.WaitingReason,
			Source:      c.Void.Origin.Source,
			Position:    c.Void.Origin.Position,
			Raw:         c.Void.Origin.Raw,
			TenantID:    &c.Void.Tenant,
			ArrivedAt:   new(tables.MicrosOf(c.Arrival)),
			WindowStart: tables.Optional(tables.MicrosOf(days.WindowStart(c.Void.Occurred))),
		}
	}
	r.Report.Undated.Corrected -= int64(len(voids))
	r.Report.Undated.Rejected += int64(len(voids))
	return addOutput(r, tables.RejectRows, rows)
}
