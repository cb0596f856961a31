package backfill

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// standingReject is a reject in a file of usage that no run has counted.
type standingReject struct {
	digest, path, position string
	identity               *uint64      // nil if it was unreadable
	day                    calendar.Day // zero if it was unreadable
	// fileCounts says that other records of its file are in final numbers.
	fileCounts bool
}

const standingSQL = `SELECT digest, path, position, identity, window_start, is_used
FROM (%s) AS standing WHERE run_id NOT LIKE 'settle%%'`

func standingRejects(
	ctx context.Context, house warehouse.Warehouse, days calendar.Calendar,
) ([]*standingReject, error) {
	reader, err := house.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// A backfill is how damaged lists of rejects are made again, so they must not stop it.
	if _, err := warehouse.SkipDamaged(reader, tables.RejectRows.Name); err != nil {
		return nil, err
	}
	templates, err := tables.Templates(reader.Dialect(), 0)
	if err != nil {
		return nil, err
	}
	var ofFiles strings.Builder
	if err := templates.ExecuteTemplate(&ofFiles, "file rejects", nil); err != nil {
		return nil, err
	}
	var standing []*standingReject
	err = warehouse.Each(ctx, reader, fmt.Sprintf(standingSQL, &ofFiles), func(row []warehouse.Cell) error {
		reject, err := parseStandingReject(row, days)
		standing = append(standing, reject)
		return err
	})
	return standing, err
}

func parseStandingReject(row []warehouse.Cell, days calendar.Calendar) (*standingReject, error) {
	reject := &standingReject{
		digest:     row[0].Text,
		path:       row[1].Text,
		position:   row[2].Text,
		fileCounts: row[5].Text == "true",
	}
	if text := row[3].Text; text != "" {
		identity, err := strconv.ParseUint(text, 16, 64)
		if err != nil {
			return nil, err
		}
		reject.identity = &identity
	}
	if text := row[4].Text; text != "" {
		window, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return nil, err
		}
		reject.day = days.Day(window.UnixNano())
	}
	return reject, nil
}
