package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tallyline/schemas/tally"
)

// backfillOf runs a backfill, and returns its counts too.
func (r *rig) backfillOf(ctx context.Context, dir string, args ...string) (s sample, counts tally.Counts, err error) {
	if s, err = r.tallyline(ctx, dir, append([]string{"backfill", "--json"}, args...)...); err == nil {
		err = json.Unmarshal(s.stdout, &counts)
	}
	return s, counts, err
}

// scale times a backfill of each workload, and of ten times its events. The larger may not fit the
// system's cache, so both are read from disk, and the smaller from the cache too. Each round has all three.
func scale(ctx context.Context, r *rig) (all []timing, err error) {
	for _, w := range workloads {
		small, smallErr := r.generate(ctx, w, r.events)
		large, err := r.generate(ctx, w, 10*r.events)
		if err = errors.Join(smallErr, err); err != nil {
			return nil, err
		}
		jobs := []timing{
			{w.name, "backfill", r.events, nil},
			{w.name, "backfill, cached", r.events, nil},
			{w.name, "backfill", 10 * r.events, nil},
		}
		for range r.repeat {
			for i, dir := range []string{small, small, large} {
				s, err := r.timeBackfill(ctx, dir, &jobs[i], i != 1)
				jobs[i].samples = append(jobs[i].samples, s)
				if err != nil {
					return nil, err
				}
			}
		}
		all = append(all, jobs...)
		if r.dir == "" {
			if err := errors.Join(os.RemoveAll(small), os.RemoveAll(large)); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// uncache needs GNU dd.
const uncache = `sync && for file in "$0"/*; do dd if="$file" iflag=nocache count=0 status=none || exit; done`

func (r *rig) timeBackfill(ctx context.Context, dir string, t *timing, fromDisk bool) (sample, error) {
	if fromDisk {
		if _, err := measure(ctx, dir, "sh", "-c", uncache, t.workload); err != nil {
			return sample{}, err
		}
	}
	s, counts, err := r.backfillOf(ctx, dir, "--input", t.workload)
	if err == nil && counts.Read != t.events {
		err = fmt.Errorf("a backfill read %d of %d events", counts.Read, t.events)
	}
	return s, errors.Join(err, os.RemoveAll(filepath.Join(dir, defaultWarehouse)))
}

const daysBehind = 35

// nightly times the backfill of an archive's new day of the workload usage, alone and behind 35 others
// that have been backfilled.
func nightly(ctx context.Context, r *rig) ([]timing, error) {
	dir, err := r.generate(ctx, workloads[0], r.events)
	if err == nil {
		_, err = r.duckDB(ctx, dir, usageTable+"COPY usage TO 'day.json' (FORMAT json)")
	}
	for day := 0; day < daysBehind && err == nil; day++ {
		err = r.archiveDay(ctx, dir, "day.json", "long", day, 100)
	}
	if err == nil {
		_, _, err = r.backfillOf(ctx, dir, "--input", "long", "--warehouse", "long-warehouse")
	}
	err = errors.Join(
		err,
		r.archiveDay(ctx, dir, "day.json", "long", daysBehind, 100),
		r.archiveDay(ctx, dir, "day.json", "short", daysBehind, 100),
	)
	if err != nil {
		return nil, err
	}
	timings := []timing{{job: "the day alone"}, {job: fmt.Sprint("behind ", daysBehind, " days")}}
	for range r.repeat {
		var counted [2]int64
		for i, name := range []string{"short", "long"} {
			commits := filepath.Join(dir, name+"-warehouse", "commits", "*")
			before, _ := filepath.Glob(commits) // whose only fault is a bad pattern
			list := filepath.Join(filepath.Dir(commits), "list.json")
			listed, listErr := os.ReadFile(list)
			s, counts, err := r.backfillOf(ctx, dir, "--input", name, "--warehouse", name+"-warehouse")
			after, _ := filepath.Glob(commits)
			isOld := func(path string) bool { return slices.Contains(before, path) }
			for _, commit := range slices.DeleteFunc(after, isOld) {
				err = errors.Join(err, os.RemoveAll(commit))
			}
			if listErr == nil { // or the run would be missed
				err = errors.Join(err, os.WriteFile(list, listed, 0o666))
			}
			if err != nil {
				return nil, err
			}
			counted[i], timings[i] = counts.Counted, timing{
				workload: "usage",
				job:      timings[i].job,
				events:   r.events,
				samples:  append(timings[i].samples, s),
			}
		}
		if counted[0] != counted[1] || counted[0] == 0 {
			return nil, fmt.Errorf("the day alone counts %d events, and behind others %d", counted[0], counted[1])
		}
	}
	return timings, nil
}
