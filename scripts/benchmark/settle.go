package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	demo "tallyline/internal/demo"
)

func init() { benchmarks["settle"] = settle }

const settledDay, nextMonth = "2026-06-30", "2026-07-01"

// settle times clearing --events documents, and then single changes to that ledger.
func settle(ctx context.Context, r *rig) ([]timing, error) {
	w := workload{name: "settle"}
	dir, err := r.generate(ctx, w, r.events)
	if err != nil {
		return nil, err
	}
	peer := timing{workload: w.name, job: peerJob, events: r.events}
	ours := timing{workload: w.name, job: "settle", events: r.events}
	for round := 1; round <= r.repeat; round++ {
		if err := os.RemoveAll(filepath.Join(dir, defaultWarehouse)); err != nil {
			return nil, err
		}
		bySQL, peerErr := r.duckDB(ctx, dir, w.file("-peer.sql"))
		byUs, err := r.tallyline(ctx, dir, "settle", "--as-of", settledDay, "--input", w.name)
		if err = errors.Join(peerErr, err); err != nil {
			return nil, err
		}
		progress("Round %d of %d: DuckDB took %.2f s, and settle %.2f s.", round, r.repeat,
			bySQL.wall.Seconds(), byUs.wall.Seconds())
		peer.samples, ours.samples = append(peer.samples, bySQL), append(ours.samples, byUs)
	}
	for view, columns := range map[string]string{
		"allocations": "*",
		"bill_status": "party, currency, bill_id, date, amount, cleared, open_amount, payable",
		"arrears":     "party, currency, open_amount, oldest_open_month, blocked",
	} {
		err := r.requireEqual(ctx, dir, relation{view, "SELECT " + columns + " FROM " + view},
			relation{peerJob, "FROM 'peer-" + view + ".parquet'"})
		if err != nil {
			return nil, err
		}
	}
	fmt.Println("| Change | Seconds until a query has shown it |\n|---|--:|")
	err = r.timeChanges(ctx, dir, settledDay, []change{
		{"The first, published as the stream starts", "p0", settledDay},
		{"A new bill of a usual party", "p0", settledDay},
		{"A back-dated bill of a usual party", "p0", "2023-01-01"},
		{"A new bill of the party with 5%", "large", settledDay},
		{"A back-dated bill of the party with 5%", "large", "2023-01-01"},
	})
	if err == nil { // midnight takes the same steps as this start
		err = r.timeChanges(ctx, dir, nextMonth, []change{
			{"The first after a start in the next month, which blocks parties", "p1", nextMonth},
			{"The next, while parties are behind", "p2", nextMonth},
		})
	}
	if err == nil {
		err = r.timeNightly(ctx, dir)
	}
	return []timing{peer, ours}, err
}

// change is a bill.
type change struct{ name, party, date string }

func (c change) line() []byte {
	return fmt.Appendf(nil,
		`{"kind":"bill","id":%q,"party_id":%q,"date":%q,"amount":"1234.56","currency":"CNY","version":1}`,
		c.name, c.party, c.date)
}

// timeNightly settles a small file, and then requires that clearing everything again would change nothing.
func (r *rig) timeNightly(ctx context.Context, dir string) error {
	err := os.WriteFile(filepath.Join(dir, "nightly.jsonl"), change{"nightly", "p3", nextMonth}.line(),
		0o666)
	if err != nil {
		return err
	}
	nightly, err := r.tallyline(ctx, dir, "settle", "--as-of", nextMonth, "--input", "nightly.jsonl")
	if err != nil {
		return err
	}
	full, err := r.tallyline(ctx, dir, "settle", "--as-of", nextMonth, "--rebuild", "--dry-run")
	fmt.Printf("\nA run over a file of one bill took %.1f s, and a dry run with --rebuild %.1f s.\n\n",
		nightly.wall.Seconds(), full.wall.Seconds())
	if err == nil && !strings.Contains(string(full.stdout), "Parties: 0 changed") {
		err = fmt.Errorf("clearing everything again would change something:\n%s", full.stdout)
	}
	return err
}

// timeChanges prints how long single changes take from publishing to the end of the first query that
// shows them. It stops the stream once no party is behind. Pub/Sub is a fake within this process.
func (r *rig) timeChanges(ctx context.Context, dir, asOf string, changes []change) (err error) {
	topic, err := demo.NewTopic()
	if err != nil {
		return err
	}
	defer topic.Close()
	began := time.Now()
	follower := exec.CommandContext(ctx, r.product, "settle", "--as-of", asOf, "--subscription",
		demo.Subscription, "--archive", "archive")
	follower.Dir = dir
	log, err := follower.StderrPipe()
	if err == nil {
		err = follower.Start()
	}
	if err != nil {
		return err
	}
	ended := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(log) // it ends with the process
		ended <- string(text)
	}()
	defer func() {
		_ = follower.Process.Signal(syscall.SIGTERM) // it may have ended
		if text, waitErr := <-ended, follower.Wait(); waitErr != nil {
			err = errors.Join(err, fmt.Errorf("settle --subscription: %w\n%s", waitErr, text))
		} else if err == nil {
			fmt.Printf("| (All parties were cleared as of %s, and the stream stopped, with a peak of %d MB) | %.1f |\n",
				asOf, peakBytes(follower.ProcessState)/1e6, time.Since(began).Seconds())
		}
	}()
	await := func(query, text string) error {
		for {
			time.Sleep(200 * time.Millisecond)
			s, err := r.tallyline(ctx, dir, "query", query)
			if err != nil || len(ended) > 0 {
				return errors.Join(errors.New("the change never showed"), err)
			} else if strings.Contains(string(s.stdout), text) {
				return nil
			}
		}
	}
	start := began
	for _, c := range changes {
		topic.Publish(demo.TopicName, c.line(), nil)
		err := await(
			fmt.Sprintf("SELECT bill_id FROM bill_status WHERE party = '%s' AND bill_id = '%s'", c.party, c.name),
			c.name,
		)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f |\n", c.name, time.Since(start).Seconds())
		start = time.Now()
	}
	return await("SELECT MAX(complete_through) FROM progress", asOf)
}
