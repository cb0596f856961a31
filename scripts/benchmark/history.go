package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

const historyCommand = "history"

// history is the rows that a pipeline would make of some minutes of clicks. Writing them directly
// takes a fraction of the time.
type history struct {
	Dir  string // with the config and the warehouse
	Seed int64
	// Fast rows go on to the present, as a stream writes and merges them. Final ones wait for publish.
	From, To time.Time
	Final    bool
}

// writeHistory leaves the work to a child process, so that this one stays small.
func (r *rig) writeHistory(ctx context.Context, h history) error {
	text, err := json.Marshal(h)
	if err == nil {
		_, err = measure(ctx, h.Dir, r.self, historyCommand, string(text))
	}
	return err
}

// newHistory returns the command that the child runs.
func newHistory() *cobra.Command {
	return &cobra.Command{
		Use:    historyCommand + " JSON",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var h history
			if err := json.Unmarshal([]byte(args[0]), &h); err != nil {
				return err
			}
			return h.write(cmd.Context())
		},
	}
}

func (h history) run() tables.Run {
	if h.Final {
		return tables.Run{RunID: "backfill-000001-made", Kind: tables.Backfill, Revision: 1, State: tables.Published}
	}
	return tables.Run{RunID: "stream-000001-made", Kind: tables.Stream, Revision: 1, State: tables.Stopped}
}

func (h history) withWriter(
	ctx context.Context, do func(*config.Config, warehouse.Warehouse, warehouse.Writer) error,
) error {
	c, err := config.Load(filepath.Join(h.Dir, "tallyline.yaml"))
	house, houseErr := local.At(filepath.Join(h.Dir, defaultWarehouse))
	if err = errors.Join(err, houseErr); err != nil {
		return err
	}
	writer, err := house.Lock(ctx, h.run().Kind, warehouse.SettingsOf(c), func(string) {})
	if err != nil {
		return err
	}
	return errors.Join(do(c, house, writer), writer.Close())
}

func (h history) write(ctx context.Context) error {
	return h.withWriter(ctx, func(c *config.Config, house warehouse.Warehouse, writer warehouse.Writer) (err error) {
		minutes := newMinutes(h.Seed, c, h.run())
		if h.Final {
			for at := h.From; at.Before(h.To) && err == nil; at = at.Add(time.Minute) {
				if at.Sub(h.From)%time.Hour == 0 { // an hour's minutes are copies, to save time
					minutes.draw()
				}
				_, err = rowfile.Write(filepath.Join(h.Dir, historyCommand), tables.FinalRows, minutes.rowsOf(at))
			}
			return err
		}
		err = writer.Publish(ctx, nil, &tables.Catalog{Runs: []tables.Run{h.run()}})
		for at := h.From; time.Since(at) > time.Minute && err == nil; at = at.Add(time.Minute) {
			minutes.draw()
			err = errors.Join(house.Append(ctx, func(dir string) ([]tally.Output, error) {
				path, err := rowfile.Write(dir, tables.FastRows, minutes.rowsOf(at))
				return []tally.Output{{Table: tables.FastRows.Name, Path: path}}, err
			}), writer.Compact(ctx))
		}
		return err
	})
}

func (h history) publish(ctx context.Context) error {
	return h.withWriter(ctx, func(c *config.Config, _ warehouse.Warehouse, writer warehouse.Writer) error {
		files, err := rowfile.List(filepath.Join(h.Dir, historyCommand))
		if err != nil {
			return err
		}
		run := h.run()
		days := c.Calendar()
		span := calendar.Span{From: h.From.UnixNano(), To: h.To.UnixNano()}
		catalog := &tables.Catalog{Runs: []tables.Run{run}}
		for _, day := range days.Days(span) {
			catalog.Claims = append(catalog.Claims,
				run.Claim(tables.RulesOf(c)[0], day, days.Span(day).Intersect(span)))
		}
		return writer.Publish(ctx, files, catalog)
	})
}

// minutes draws a minute's clicks, and counts them by ad.
type minutes struct {
	random *rand.Rand
	days   calendar.Calendar
	shared tables.Usage
	clicks []int32     // by ad; all zero between minutes
	series [][2]string // by ad, its advertiser and dimensions
	rows   []tables.Usage
}

func newMinutes(seed int64, c *config.Config, run tables.Run) *minutes {
	m := &minutes{
		random: rand.New(rand.NewPCG(uint64(seed), 2)),
		days:   c.Calendar(),
		clicks: make([]int32, ads+1),
		series: make([][2]string, ads+1),
	}
	m.shared = tables.Usage{
		RunID:       run.RunID,
		Meter:       c.Meters[0].Slug,
		Definition:  c.Definition(&c.Meters[0]),
		Aggregation: string(c.Meters[0].Aggregation),
	}
	return m
}

// rowsOf puts the rows that were last drawn into a minute.
func (m *minutes) rowsOf(minute time.Time) []tables.Usage {
	day := m.days.Day(minute.UnixNano())
	start := tables.MicrosOf(minute.UnixNano())
	for i := range m.rows {
		m.rows[i].Day = day
		m.rows[i].WindowStart = start
	}
	return m.rows
}

func (m *minutes) draw() {
	var clicked []int
	for range 60 * answersPerSecond * 19 / 20 { // the others are repeats
		ad := drawAd(m.random, usualHotShare)
		m.clicks[ad]++
		if m.clicks[ad] == 1 {
			clicked = append(clicked, ad)
		}
	}
	row := m.shared
	values := make([]byte, 0, len(clicked)*decimal.Size)
	m.rows = m.rows[:0]
	for _, ad := range clicked {
		if m.series[ad][0] == "" {
			m.series[ad] = [2]string{advertiserOf(ad), fmt.Sprintf(`{"ad_id":"ad_%d"}`, ad)}
		}
		row.TenantID = m.series[ad][0]
		row.Dimensions = m.series[ad][1]
		row.Events = int64(m.clicks[ad])
		values = decimal.FromInt(row.Events).AppendBytes(values)
		row.Value = tables.Number(values[len(values)-decimal.Size:])
		m.rows, m.clicks[ad] = append(m.rows, row), 0
	}
}
