//go:build integration

package integration

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/books"
	"tallyline/io/warehouse/locate"
)

// awaitLedger waits until the warehouse agrees with the model.
func (s *site) awaitLedger(current []books.Document) {
	s.Helper()
	house, err := locate.Warehouse(s.warehouse)
	s.check(err)
	want := books.Expected(current)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Second) {
		got, err := books.Actual(s.Context(), house)
		if err == nil && slices.Equal(want, got) {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("the ledger, with error %v (-want +got):\n%.4000s", err, cmp.Diff(want, got))
		}
	}
}

func (s *site) killAfter(cmd *exec.Cmd, most time.Duration, meanwhile func()) {
	s.check(cmd.Start())
	kill := time.AfterFunc(time.Duration(s.random.Int64N(int64(most))), func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	meanwhile()
	if err := cmd.Wait(); err != nil && err.Error() != "signal: killed" {
		s.Fatalf("%v ended by itself: %v", cmd.Args, err)
	}
}

func (p *producer) publishChanges(changes []string, pause time.Duration) {
	for message := range slices.Chunk(changes, len(changes)/20+1) {
		_, err := p.publisher.Publish(p.Context(), &pubsub.Message{Data: []byte(strings.Join(message, "\n"))}).
			Get(p.Context())
		p.check(err)
		time.Sleep(pause)
	}
}

// overlap writes the first half of a shuffled history to a file, and returns the last two thirds as changes.
func (p *producer) overlap(size int) (changes []string, current []books.Document) {
	records, current := books.History(p.random, size)
	records = books.Shuffled(p.random, records)
	p.write("history.jsonl", []byte(strings.Join(records[:len(records)/2], "\n")))
	return records[len(records)/3:], current
}

var settleHistory = []string{"settle", "--as-of", books.AsOf, "--input", "history.jsonl"}

func (p *producer) follow(args ...string) *exec.Cmd {
	if !slices.Contains(args, "--as-of") {
		args = append(args, "--as-of", books.AsOf)
	}
	return p.command(append([]string{"settle", "--subscription", p.subscription, "--archive", "archive"}, args...)...)
}

// finishSettling follows the stream until the ledger is the model's, and then has Prism clear it all again.
func (p *producer) finishSettling(changes []string, current []books.Document) {
	stream := p.follow()
	p.check(stream.Start())
	p.publishChanges(changes, 0)
	p.awaitLedger(current)
	p.check(stream.Process.Signal(syscall.SIGTERM))
	p.check(stream.Wait())
	p.runner = nil
	if out := p.run(append(settleHistory, "--rebuild")...); !strings.Contains(out, "Parties: 0 changed") {
		p.Errorf("clearing everything again changed something:\n%s", out)
	}
	p.awaitLedger(current)
}

func TestSettlementHoldsThroughKills(t *testing.T) {
	prismLane.join(t)
	p := newProducer(newSite(t, books.Config, "PUBSUB_EMULATOR_HOST"))
	changes, current := p.overlap(3000)
	for part := range slices.Chunk(changes, len(changes) / *kills + 1) {
		p.killAfter(p.command(settleHistory...), time.Second, func() {})
		p.killAfter(p.follow(), 3*time.Second, func() { p.publishChanges(part, 100*time.Millisecond) })
	}
	p.run(settleHistory...)
	p.finishSettling(nil, current)
}

// Each stream starts from the index and the rows that a killed one has left, as of a later day.
func TestSettlementHoldsThroughKillsAsDaysPass(t *testing.T) {
	prismLane.join(t)
	p := newProducer(newSite(t, books.Config, "PUBSUB_EMULATOR_HOST"))
	changes, current := p.overlap(3000)
	last, err := time.Parse(time.DateOnly, books.AsOf)
	p.check(err)
	left := *kills + 1
	asOf := func() string { return last.AddDate(0, 0, -150*left/(*kills+1)).Format(time.DateOnly) }
	p.run("settle", "--as-of", asOf(), "--input", "history.jsonl")
	for part := range slices.Chunk(changes, len(changes) / *kills + 1) {
		left--
		p.killAfter(p.follow("--as-of", asOf()), 3*time.Second, func() { p.publishChanges(part, 100*time.Millisecond) })
	}
	p.finishSettling(nil, current)
}

// The workers are processes of their own, so the first job outlives the program that launched it.
func TestFlinkFollowsChangesThroughAKill(t *testing.T) {
	flinkLane.join(t)
	p := newProducer(newSite(t, books.Config, "FLINK_JOB_ENDPOINT", "PUBSUB_EMULATOR_HOST"))
	p.runner = []string{
		"--runner", "flink", "--endpoint", os.Getenv("FLINK_JOB_ENDPOINT"), "--parallelism", "2",
		"--environment_type", "PROCESS",
	}
	changes, current := p.overlap(1000)
	third := len(changes) / 3
	stream := p.follow("--input", "history.jsonl")
	p.check(stream.Start())
	p.publishChanges(changes[:third], 0)
	p.await("SELECT COUNT(*) > 0 FROM progress")
	p.publishChanges(changes[third:2*third], 50*time.Millisecond)
	p.kill(stream)
	p.finishSettling(changes[2*third:], current)
}

// The second stream finds an index that lacks the first one's ticks, and parties that the calendar has changed.
func TestBigQueryFollowsChangesFromOneMonthToAnother(t *testing.T) {
	bigQueryLane.join(t)
	p := newProducer(newSite(t, books.Config, "PUBSUB_EMULATOR_HOST"))
	p.warehouse = newDataset(t)
	changes, current := p.overlap(200)
	last, err := time.Parse(time.DateOnly, books.AsOf)
	p.check(err)
	earlier := last.AddDate(0, 0, -45).Format(time.DateOnly)
	p.publishChanges(changes[:len(changes)/2], 0)
	stream := p.follow("--as-of", earlier, "--input", "history.jsonl")
	p.check(stream.Start())
	p.await("SELECT COUNT(*) > 0 FROM progress")
	p.check(stream.Process.Signal(syscall.SIGTERM))
	p.check(stream.Wait())
	p.finishSettling(changes[len(changes)/2:], current)
}
