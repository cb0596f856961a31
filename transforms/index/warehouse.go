package index

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A backfill's decoder writes the identities of plain files to the table identity_blocks. Each row
// is one block: some identities of one file on one day, packed and in base64.

func blockEntry(source string, day calendar.Day, arrivals calendar.Span, packed []byte) *Entry {
	group := &Group{Day: day, Corrections: day == 0, Count: int64(len(packed) / identityBytes)}
	e := &Entry{Source: source, Arrivals: arrivals, Groups: []*Group{group}, packed: packed, unsorted: true}
	e.layOut()
	return e
}

// EachStaged visits the blocks of the wanted days among a run's outputs.
func EachStaged(outputs []tally.Output, wanted func(calendar.Day) bool, visit func(*Group) error) error {
	visitRows := func(rows []tables.Identities) error {
		for _, row := range rows {
			packed, err := base64.StdEncoding.DecodeString(row.Halves)
			if err != nil {
				return err
			}
			arrivals := calendar.Span{From: row.FirstArrival.Nanos(), To: (row.LastArrival + 1).Nanos()}
			if err := visit(blockEntry(row.Source, row.OfDay, arrivals, packed).Groups[0]); err != nil {
				return err
			}
		}
		return nil
	}
	for _, output := range outputs {
		if output.Table != tables.IdentityBlocks.Name || !wanted(output.Day) {
			continue
		}
		if err := rowfile.Each(output.Path, visitRows); err != nil {
			return err
		}
	}
	return nil
}

// Key names the blocks that a run stored of one file on one day.
type Key struct {
	RunID  string
	Day    calendar.Day
	Source string
}

// StoredKeys returns the keys of the warehouse's blocks that are within the search's reach.
func (s *Search) StoredKeys(ctx context.Context, reader warehouse.Reader) ([]Key, error) {
	query := fmt.Sprintf("SELECT DISTINCT run_id, of_day, source FROM %s WHERE %s",
		tables.IdentityBlocks.Name, s.reachSQL())
	var keys []Key
	err := warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[1].Text)
		keys = append(keys, Key{RunID: row[0].Text, Day: calendar.DayOf(date), Source: row[2].Text})
		return err
	})
	return keys, err
}

// StoredMatches is Matches for the blocks of a key. Without a Source, that stands for all files.
func (s *Search) StoredMatches(ctx context.Context, reader warehouse.Reader, key Key) ([]Match, error) {
	d := reader.Dialect()
	query := fmt.Sprintf("SELECT source, halves, %s, %s FROM %s WHERE %s AND run_id = %s AND of_day = DATE '%s'",
		d.Steps("first_arrival", 0, 1), d.Steps("last_arrival", 0, 1),
		tables.IdentityBlocks.Name, s.reachSQL(), d.Quote(key.RunID), key.Day)
	if key.Source != "" {
		query += " AND source = " + d.Quote(key.Source)
	}
	var matches []Match
	var packed []byte
	err := warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) (err error) {
		packed, err = base64.StdEncoding.AppendDecode(packed[:0], []byte(row[1].Text))
		first, firstErr := strconv.ParseInt(row[2].Text, 10, 64)
		last, lastErr := strconv.ParseInt(row[3].Text, 10, 64)
		if err := errors.Join(err, firstErr, lastErr); err != nil {
			return err
		}
		arrivals := calendar.Span{From: first * int64(time.Second), To: (last + 1) * int64(time.Second)}
		found, err := s.Matches(blockEntry(row[0].Text, key.Day, arrivals, packed).Groups)
		matches = append(matches, found...)
		return err
	})
	return matches, err
}

// reachSQL holds for every block that the search reaches, and lets the warehouse skip most others.
func (s *Search) reachSQL() string {
	if s.corrects {
		return "TRUE"
	}
	near := s.near.Hull()
	from := time.Unix(0, near.From).UTC().Format(time.DateTime)
	to := time.Unix(1, near.To).UTC().Format(time.DateTime) // a second more, since it has no fraction
	return fmt.Sprintf("(of_day = DATE '%s' OR last_arrival >= TIMESTAMP '%s' AND first_arrival <= TIMESTAMP '%s')",
		calendar.Day(0), from, to)
}
