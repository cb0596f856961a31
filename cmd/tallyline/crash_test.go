package main

import (
	"bufio"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"tallyline/internal/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// site is a folder with the model's config, in which commands run as processes of their own.
type site struct {
	*testing.T
	dir   string
	house warehouse.Warehouse
}

func newSite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir()}
	s.write("tallyline.yaml", []byte(model.Config))
	house, err := local.At(filepath.Join(s.dir, "tallyline-warehouse"))
	s.house = house
	s.check(err)
	return s
}

func (s *site) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name string, content []byte) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), content, 0o666))
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "tallyline", args...)
	cmd.Dir = s.dir
	return cmd
}

func (s *site) run(args ...string) {
	s.Helper()
	if out, err := s.command(args...).CombinedOutput(); err != nil {
		s.Fatalf("%v: %v\n%s", args, err, out)
	}
}

func (s *site) windows(view string) map[model.Key]model.Number {
	s.Helper()
	numbers, err := model.Numbers(s.Context(), s.house, view, "window_start")
	s.check(err)
	return numbers
}

func TestAKilledBackfillLeavesTheOldNumbersOrTheNew(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(1, 0))
	var want [2]map[model.Key]model.Number
	names := [2]string{"0.jsonl", "1.jsonl"}
	for i, name := range names {
		history := model.History(random, 5000, model.Mix{})
		s.write(name, model.Lines(history))
		want[i] = model.Final(history).Windows()
	}
	started := time.Now()
	s.run("backfill", "--input", names[0])
	// Kills close in on the moment of publishing: later after one that came too early, and the reverse.
	current, delay, step := 0, time.Duration(0), time.Since(started)/4
	for range 30 {
		cmd := s.command("backfill", "--replace", "--input", names[1-current])
		s.check(cmd.Start())
		time.Sleep(delay)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		switch got := s.windows("usage_final"); {
		case reflect.DeepEqual(got, want[current]):
			delay += step
		case reflect.DeepEqual(got, want[1-current]):
			current, delay, step = 1-current, delay-step, max(step/2, 3*time.Millisecond)
		default:
			t.Fatalf("a kill after %s left a mix of numbers", delay)
		}
	}
	s.run("backfill", "--replace", "--input", names[1-current])
	if !reflect.DeepEqual(s.windows("usage_final"), want[1-current]) {
		t.Error("the run after the kills gave wrong numbers")
	}
}

func TestASecondWriterWaitsButOtherKindsAndQueriesDoNot(t *testing.T) {
	s := newSite(t)
	history := model.History(rand.New(rand.NewPCG(1, 0)), 100, model.Mix{})
	s.write("events.jsonl", model.Lines(history))
	c, err := config.Parse("model", []byte(model.Config))
	s.check(err)
	holder, err := s.house.Lock(t.Context(), tables.Backfill, warehouse.SettingsOf(c), nil)
	s.check(err)

	second := s.command("backfill", "--input", "events.jsonl")
	stderr, err := second.StderrPipe()
	s.check(err)
	s.check(second.Start())
	if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.HasPrefix(line, "Waiting for a backfill (process ") {
		t.Errorf("the second writer said %q", line)
	}
	s.run("stream", "--replay", "events.jsonl")
	if !reflect.DeepEqual(s.windows("usage"), model.Fast(history).Windows()) {
		t.Error("usage does not show fast numbers while the backfill waits")
	}
	s.check(holder.Close())
	s.check(second.Wait())
	if !reflect.DeepEqual(s.windows("usage"), model.Final(history).Windows()) {
		t.Error("usage does not show final numbers after the backfill")
	}
}
