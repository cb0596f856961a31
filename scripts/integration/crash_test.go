//go:build integration

package integration

import (
	"bufio"
	"reflect"
	"strings"
	"testing"
	"time"

	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

func TestAKilledBackfillLeavesTheOldNumbersOrTheNew(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config)
	var want [2]map[model.Key]model.Number
	names := [2]string{"0.jsonl", "1.jsonl"}
	for i, name := range names {
		history := model.History(s.random, 5000, model.Mix{})
		s.write(name, model.Lines(history))
		want[i] = model.Final(history).Windows()
	}
	started := time.Now()
	s.run("backfill", "--input", names[0])
	// Kills close in on the moment of publishing: later after one that came too early, and the reverse.
	current := 0
	delay := time.Duration(0)
	step := time.Since(started) / 4
	for range 30 {
		cmd := s.command("backfill", "--replace", "--input", names[1-current])
		s.check(cmd.Start())
		time.Sleep(delay)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		switch got := s.numbers("usage_final", "window_start"); {
		case reflect.DeepEqual(got, want[current]):
			delay += step
		case reflect.DeepEqual(got, want[1-current]):
			current = 1 - current
			delay = delay - step
			step = max(step/2, 3*time.Millisecond)
		default:
			t.Fatalf("a kill after %s left a mix of numbers", delay)
		}
	}
	s.run("backfill", "--replace", "--input", names[1-current])
	if !reflect.DeepEqual(s.numbers("usage_final", "window_start"), want[1-current]) {
		t.Error("the run after the kills gave wrong numbers")
	}
}

func TestASecondWriterWaitsButOtherKindsAndQueriesDoNot(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, model.Config)
	history := model.History(s.random, 100, model.Mix{})
	s.write("events.jsonl", model.Lines(history))
	c, err := config.Parse("model", []byte(model.Config))
	s.check(err)
	holder, err := s.house().Lock(t.Context(), tables.Backfill, warehouse.SettingsOf(c), nil)
	s.check(err)

	second := s.command("backfill", "--input", "events.jsonl")
	second.Stderr = nil
	stderr, err := second.StderrPipe()
	s.check(err)
	s.check(second.Start())
	if line, _ := bufio.NewReader(stderr).
		ReadString('\n'); !strings.HasPrefix(
		line,
		"Waiting for a backfill (process ",
	) {
		t.Errorf("the second writer said %q", line)
	}
	s.run("stream", "--replay", "events.jsonl")
	if !reflect.DeepEqual(s.numbers("usage", "window_start"), model.Fast(history).Windows()) {
		t.Error("usage does not show fast numbers while the backfill waits")
	}
	s.check(holder.Close())
	s.check(second.Wait())
	if !reflect.DeepEqual(s.numbers("usage", "window_start"), model.Final(history).Windows()) {
		t.Error("usage does not show final numbers after the backfill")
	}
}
