//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tallyline/internal/testkit/books"
	"tallyline/internal/testkit/model"
	"tallyline/pipelines/runner"
)

var watchCheckpoints = flag.Duration("watch-checkpoints", 0,
	"stream on Flink so much longer, and see that checkpoints do not grow; try 10m")

var restEndpoint = regexp.MustCompile(`Rest endpoint listening at (127\.0\.0\.1:\d+)`)

// clearFlink cancels what earlier tests have left, and returns once those jobs' clusters have gone.
// Until then, the next one's would not get FLINK_REST_URL.
func clearFlink(ctx context.Context) error {
	log, err := os.ReadFile(os.Getenv("FLINK_JOB_LOG"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, match := range restEndpoint.FindAllSubmatch(log, -1) {
		for ctx.Err() == nil && !errors.Is(cancelJobs(ctx, "http://"+string(match[1])), syscall.ECONNREFUSED) {
			time.Sleep(200 * time.Millisecond)
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("waiting for Flink's earlier jobs to end: %w", ctx.Err())
	}
	return nil
}

func cancelJobs(ctx context.Context, rest string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, rest+"/jobs/overview", nil)
	if err != nil {
		return err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	var overview struct{ Jobs []struct{ Name string } }
	err = json.NewDecoder(answer.Body).Decode(&overview)
	for _, job := range overview.Jobs {
		err = errors.Join(err, runner.CancelOnFlink(ctx, rest, job.Name))
	}
	return err
}

// onFlink has Flink start two workers of their own, in another folder than the command's. Each
// writes its process id into the file workers.
func (s *site) onFlink() {
	s.check(clearFlink(s.Context()))
	start := filepath.Join(s.dir, "start-worker")
	script := fmt.Sprintf("#!/bin/sh\necho $$ >>'%s/workers'\ncd /\nexec '%s' \"$@\"\n", s.dir, s.worker())
	s.check(os.WriteFile(start, []byte(script), 0o777))
	s.runner = []string{
		"--runner", "flink", "--endpoint", os.Getenv("FLINK_JOB_ENDPOINT"), "--parallelism", "2",
		"--checkpointing_interval", "3000", "--environment_type", "PROCESS", "--worker_binary", start,
		"--sdk_worker_parallelism", "2",
	}
}

// workers returns those that still run.
func (s *site) workers() (ids []int) {
	text, err := os.ReadFile(filepath.Join(s.dir, "workers"))
	s.check(err)
	for field := range strings.FieldsSeq(string(text)) {
		if path, _ := os.Readlink("/proc/" + field + "/exe"); path == s.worker() {
			id, err := strconv.Atoi(field)
			s.check(err)
			ids = append(ids, id)
		}
	}
	return ids
}

// flinkLog returns a search of what the job server logs from now on, for a pattern's one number.
func (s *site) flinkLog() func(pattern string) []int {
	read := func() []byte {
		text, err := os.ReadFile(os.Getenv("FLINK_JOB_LOG"))
		s.check(err)
		return text
	}
	start := len(read())
	return func(pattern string) (numbers []int) {
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(read()[start:], -1) {
			n, err := strconv.Atoi(string(match[1]))
			s.check(err)
			numbers = append(numbers, n)
		}
		return numbers
	}
}

const (
	checkpointBytes = `Completed checkpoint \d+ for job \w+ \((\d+) bytes`
	restoredFrom    = `Restoring job \w+ from Checkpoint (\d+)`
)

func TestFlinkGivesTheModelsNumbers(t *testing.T) {
	flinkLane.join(t)
	s := newSite(t, model.Config, "FLINK_JOB_ENDPOINT")
	s.onFlink()
	s.expectBoundedRuns(s.scatter(3000), "events")
}

func TestFlinkBackfillsIntoBigQuery(t *testing.T) {
	flinkLane.join(t)
	s := newSite(t, model.Config, "FLINK_JOB_ENDPOINT")
	s.warehouse = newDataset(t)
	s.onFlink()
	s.expectRun("usage_final", model.Final(s.scatter(400)), "backfill", "--input", "events")
}

func TestFlinkSettlesAsTheModelDoes(t *testing.T) {
	flinkLane.join(t)
	s := newSite(t, books.Config, "FLINK_JOB_ENDPOINT")
	s.onFlink()
	records, current := books.History(s.random, 1000)
	for _, part := range [][]string{records[:len(records)/2], records[len(records)/2:]} {
		// The second run reads the stored ledger.
		s.write("history.jsonl", []byte(strings.Join(part, "\n")))
		s.run("settle", "--as-of", books.AsOf, "--input", "history.jsonl")
	}
	s.awaitLedger(current)
}

func TestFlinkNamesADamagedFile(t *testing.T) {
	flinkLane.join(t)
	s := newSite(t, model.Config, "FLINK_JOB_ENDPOINT")
	s.write("cut.jsonl.gz", []byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x01\xff"))
	s.fails("tallyline: cut.jsonl.gz", "backfill", "--input", "cut.jsonl.gz", "--runner", "flink",
		"--endpoint", os.Getenv("FLINK_JOB_ENDPOINT"))
}

func TestFlinkStreamOutlivesItsWorkers(t *testing.T) {
	flinkLane.join(t)
	p := newProducer(newSite(t, liveConfig, "FLINK_JOB_ENDPOINT", "PUBSUB_EMULATOR_HOST"))
	p.onFlink()
	logged, stream := p.flinkLog(), p.stream()
	stopProducing := p.start()
	p.await("SELECT COUNT(*) > 0 FROM usage_fast")
	for kills := range 2 {
		before := len(logged(checkpointBytes))
		p.until("a checkpoint is complete", func() bool { return len(logged(checkpointBytes)) > before+1 })
		time.Sleep(time.Duration(p.random.IntN(3000)) * time.Millisecond)
		workers := p.workers()
		if len(workers) < 2 {
			t.Fatalf("the workers are %v", workers)
		}
		p.check(syscall.Kill(workers[p.random.IntN(len(workers))], syscall.SIGKILL))
		p.until("the job is restored", func() bool { return len(logged(restoredFrom)) > kills })
	}
	p.await("SELECT MAX(window_start) > " + timestamp(time.Now().Add(liveWindow)) + " FROM usage_fast")
	if *watchCheckpoints > 0 {
		p.expectFlatCheckpoints(*watchCheckpoints)
	}
	stopProducing()
	p.finish(stream, "archive")
	p.until("the job has let go of its workers", func() bool { return len(p.workers()) == 0 })
}

// expectFlatCheckpoints gives state the first fifth of the time to fill.
func (s *site) expectFlatCheckpoints(duration time.Duration) {
	var largest []int
	for range 10 {
		logged := s.flinkLog()
		time.Sleep(duration / 10)
		sizes := logged(checkpointBytes)
		if len(sizes) == 0 {
			s.Fatal("no checkpoint was completed")
		}
		largest = append(largest, slices.Max(sizes))
		s.Logf("%d checkpoints, of %d to %d bytes", len(sizes), slices.Min(sizes), slices.Max(sizes))
	}
	if early, late := slices.Max(largest[2:5]), slices.Max(largest[7:]); late > early*5/4 {
		s.Errorf("checkpoints grew from %d to %d bytes", early, late)
	}
}
