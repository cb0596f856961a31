package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	clicksPerSecond  = 50_000
	clicksPerMessage = 100
	usualHotShare    = 0.1
	probeTenant      = "probe"
)

// live streams clicks at a steady rate, and prints for each minute the backlog and the memory, and at
// the end how soon clicks could be queried.
func live(ctx context.Context, r *rig) ([]timing, error) {
	f, err := newFeed(ctx, r.seed, usualHotShare)
	if err != nil {
		return nil, err
	}
	s, err := r.startStream(ctx, f)
	if err != nil {
		return nil, err
	}
	var distinct atomic.Int64
	start := time.Now()
	published := make(chan error, 1)
	go func() {
		var err error
		for message := int64(0); time.Since(start) < r.duration && err == nil; message++ {
			time.Sleep(time.Until(start.Add(time.Duration(message) * clicksPerMessage * time.Second / clicksPerSecond)))
			var probe string
			if message%50 == 0 {
				probe = fmt.Sprint("at_", time.Now().UnixMilli())
			}
			err = f.send(ctx, clicksPerMessage, probe)
			distinct.Store(f.distinct)
		}
		published <- errors.Join(err, f.publisher.Flush(ctx))
	}()
	fmt.Println("| Minute | Distinct clicks published | Not yet counted | Resident MB |\n|--:|--:|--:|--:|")
	waits := map[int64]time.Duration{}
	for minute, counted := 1, int64(-1); len(published) == 0 || counted < distinct.Load(); {
		if counted, err = s.counted(); err == nil {
			err = r.findProbes(ctx, s, waits)
		}
		if err != nil {
			return nil, err
		}
		if time.Since(start) > time.Duration(minute)*time.Minute {
			counted, _ = s.counted() // a fault shows in the next round
			fmt.Printf("| %d | %d | %d | %d |\n", minute, distinct.Load(), distinct.Load()-counted, s.residentMB())
			minute++
		}
	}
	if err := errors.Join(<-published, r.findProbes(ctx, s, waits), r.stop(ctx, s, f)); err != nil {
		return nil, err
	}
	var sorted []time.Duration
	for _, wait := range waits {
		sorted = append(sorted, wait.Round(10*time.Millisecond))
	}
	slices.Sort(sorted)
	fmt.Printf(
		"\n%d clicks a second. Of %d probes, half were seen by a query within %s of publishing, "+
			"99%% within %s and all within %s. "+
			"The stream used %.2f cores.\n\n",
		f.sent*int64(time.Second)/int64(r.duration),
		len(sorted),
		sorted[len(sorted)/2],
		sorted[len(sorted)*99/100],
		sorted[len(sorted)-1],
		float64(s.ProcessState.UserTime()+s.ProcessState.SystemTime())/float64(time.Since(start)),
	)
	return nil, nil
}

var probeName = regexp.MustCompile(`at_(\d+)`)

// findProbes notes how long each new probe took, up to the end of the first query that shows it.
func (r *rig) findProbes(ctx context.Context, s *stream, waits map[int64]time.Duration) error {
	time.Sleep(500 * time.Millisecond)
	result, err := r.tallyline(
		ctx, s.Dir, "query", "--format", "csv",
		fmt.Sprintf("SELECT dimensions FROM usage_fast WHERE tenant_id = '%s' AND window_start >= '%s'",
			probeTenant, time.Now().Add(-2*time.Minute).UTC().Format(time.RFC3339)),
	)
	for _, match := range probeName.FindAllSubmatch(result.stdout, -1) {
		if at, _ := strconv.ParseInt(string(match[1]), 10, 64); waits[at] == 0 {
			waits[at] = time.Since(time.UnixMilli(at))
		}
	}
	return err
}
