package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// smallEvents is the size of the backfill that shows what a run costs before it has any work.
const smallEvents = 1000

// defaultWarehouse is where tallyline keeps its numbers, within the folder that it runs in.
const defaultWarehouse = "tallyline-warehouse"

// batch times the commands that read files, on each workload.
func batch(ctx context.Context, r *rig) ([]timing, error) {
	var all []timing
	for _, w := range workloads {
		timings, err := r.batchOf(ctx, w)
		if err != nil {
			return nil, fmt.Errorf("workload %s: %w", w.name, err)
		}
		all = append(all, timings...)
	}
	return all, nil
}

func (r *rig) batchOf(ctx context.Context, w workload) ([]timing, error) {
	dir, err := r.generate(ctx, w, r.events)
	if err != nil {
		return nil, err
	}
	smallDir, err := r.generate(ctx, w, smallEvents)
	if err != nil {
		return nil, err
	}
	jobs := []struct {
		name   string
		events int64
		run    func() (sample, error)
	}{
		{peerJob, r.events, func() (sample, error) { return r.duckDB(ctx, dir, w.file("-peer.sql")) }},
		{"backfill", r.events, func() (sample, error) { return r.tallyline(ctx, dir, "backfill", "--input", w.name) }},
		{
			"stream --replay",
			r.events,
			func() (sample, error) { return r.tallyline(ctx, dir, "stream", "--replay", w.name) },
		},
		{"reconcile", r.events, func() (sample, error) { return r.reconcile(ctx, dir) }},
		{
			"small backfill",
			smallEvents,
			func() (sample, error) { return r.tallyline(ctx, smallDir, "backfill", "--input", w.name) },
		},
	}
	timings := make([]timing, len(jobs))
	// The jobs take turns, so that a slow spell of the machine falls on all of them.
	for round := 1; round <= r.repeat; round++ {
		for _, used := range []string{dir, smallDir} {
			if err := os.RemoveAll(filepath.Join(used, defaultWarehouse)); err != nil {
				return nil, err
			}
		}
		for i, job := range jobs {
			s, err := job.run()
			if err != nil {
				return nil, err
			}
			progress("%s, round %d of %d: %s took %.2f s.", w.name, round, r.repeat, job.name, s.wall.Seconds())
			timings[i] = timing{
				workload: w.name,
				job:      job.name,
				events:   job.events,
				samples:  append(timings[i].samples, s),
			}
		}
		if err := r.checkAnswers(ctx, dir, w); err != nil {
			return nil, err
		}
	}
	return timings, nil
}
