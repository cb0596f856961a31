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

	demo "tallyline/pipelines/sample"
)

func init() { benchmarks["settle"] = settle }

var settleCall = []string{"settle", "--as-of", "2026-06-30"}

// settle times clearing --events documents, and then single changes to that ledger.
func settle(ctx context.Context, r *rig) ([]timing, error) {
	w := workload{name: "settle"}
	dir, err := r.generate(ctx, w, r.events)
	if err != nil {
		return nil, err
	}
	peer, ours := timing{workload: w.name, job: peerJob, events: r.events}, timing{workload: w.name, job: "settle", events: r.events}
	for round := 1; round <= r.repeat; round++ {
		if err := os.RemoveAll(filepath.Join(dir, defaultWarehouse)); err != nil {
			return nil, err
		}
		bySQL, peerErr := r.duckDB(ctx, dir, w.file("-peer.sql"))
		byUs, err := r.tallyline(ctx, dir, append(settleCall, "--input", w.name)...)
		if err = errors.Join(peerErr, err); err != nil {
			return nil, err
		}
		progress("Round %d of %d: DuckDB took %.2f s, and settle %.2f s.", round, r.repeat, bySQL.wall.Seconds(), byUs.wall.Seconds())
		peer.samples, ours.samples = append(peer.samples, bySQL), append(ours.samples, byUs)
	}
	for view, columns := range map[string]string{
		"allocations": "*",
		"bill_status": "party, currency, bill_id, date, amount, cleared, open_amount, payable",
		"arrears":     "party, currency, open_amount, oldest_open_month, blocked",
	} {
		err := r.requireEqual(ctx, dir, relation{view, "SELECT " + columns + " FROM " + view}, relation{peerJob, "FROM 'peer-" + view + ".parquet'"})
		if err != nil {
			return nil, err
		}
	}
	return []timing{peer, ours}, r.timeChanges(ctx, dir)
}

// timeChanges prints how long single changes take from publishing to the end of the first query that
// shows them. Pub/Sub is a fake within this process.
func (r *rig) timeChanges(ctx context.Context, dir string) (err error) {
	topic, err := demo.NewTopic()
	if err != nil {
		return err
	}
	defer topic.Close()
	start := time.Now()
	follower := exec.CommandContext(ctx, r.product, append(settleCall, "--subscription", demo.Subscription, "--archive", "archive")...)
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
			fmt.Printf("\nThe change stream's peak was %d MB.\n\n", peakBytes(follower.ProcessState)/1e6)
		}
	}()
	fmt.Println("| Change | Seconds until a query has shown it |\n|---|--:|")
	for i, change := range []struct{ name, party, date string }{
		{"The first, published as the stream starts", "p0", "2026-06-30"},
		{"A new bill of a usual party", "p0", "2026-06-30"},
		{"A back-dated bill of a usual party", "p0", "2023-01-01"},
		{"A new bill of the party with 5%", "large", "2026-06-30"},
		{"A back-dated bill of the party with 5%", "large", "2023-01-01"},
	} {
		id := fmt.Sprint("live-", i)
		topic.Publish(demo.TopicName, fmt.Appendf(nil, `{"kind":"bill","id":%q,"party_id":%q,"date":%q,"amount":"1234.56","currency":"CNY","version":1}`,
			id, change.party, change.date), nil)
		for shown := false; !shown; {
			time.Sleep(200 * time.Millisecond)
			s, err := r.tallyline(ctx, dir, "query", fmt.Sprintf("SELECT bill_id FROM bill_status WHERE party = '%s' AND bill_id = '%s'", change.party, id))
			if shown = strings.Contains(string(s.stdout), id); err != nil || len(ended) > 0 {
				return errors.Join(errors.New("the change never showed"), err)
			}
		}
		fmt.Printf("| %s | %.1f |\n", change.name, time.Since(start).Seconds())
		start = time.Now()
	}
	return nil
}
