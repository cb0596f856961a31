package pipelines_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/fixture"
	"tallyline/internal/model"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/pipelines"
	"tallyline/pipelines/sample"
)

func punctualCall(key string, at time.Time) model.Record {
	return model.Record{Type: "call", Tenant: "a", Key: key, Status: "200", Occurred: at, Arrival: at}
}

// sealCall adds a sealed file with one call to an archive, and returns its path.
func sealCall(t *testing.T, dir, key string, at time.Time) string {
	a := must(archive.Create(dir))(t)
	messages := []files.Message{{ID: key, PublishTime: at, Data: punctualCall(key, at).JSON()}}
	must(a.Append(must(a.Head())(t), at.Add(10*time.Minute).UnixNano(), messages))(t)
	return must(a.Seal())(t)[0]
}

func errorHas(t *testing.T, what string, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s gave %v; want an error with %q", what, err, text)
	}
}

// streamOnce starts a stream, and stops it at once.
func streamOnce(t *testing.T, s pipelines.Setup, dir string) error {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := s.Stream(ctx, pipelines.StreamOptions{
		Subscription: sample.Subscription, Archive: dir, Delay: time.Second, Watch: func(pipelines.Status) { stop() },
	})
	return err
}

const finalCalls = "SELECT sum(value) FROM usage_final WHERE meter = 'calls'"

func TestEveryReaderOfAnArchiveRefusesAGap(t *testing.T) {
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	sealCall(t, dir, "1", model.Start)
	lost := sealCall(t, dir, "2", model.Start.Add(time.Hour))
	sealCall(t, dir, "3", model.Start.Add(2*time.Hour))
	check(t, os.Remove(lost))

	_, err := pipelines.OpenInput([]string{dir}, 1)
	errorHas(t, "input from the archive", err, lost)
	errorHas(t, "stream", streamOnce(t, s, dir), lost)
	settler, o := settleSetup(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o.Subscription, o.Archive = sample.Subscription, dir
	o.Watch = func(status *pipelines.SettleSummary) {
		if status.State == "running" {
			stop()
		}
	}
	_, err = settler.Settle(ctx, o)
	errorHas(t, "settle", err, lost)

	must(archive.AcceptLoss(dir))(t)
	backfill(t, s, dir)
	equal(t, "calls", [][]string{{"2"}}, rows(t, s, finalCalls))
}

func TestABackfillChecksTheContentOfAFileThatIsIndexed(t *testing.T) {
	dir := t.TempDir()
	file := sealCall(t, dir, "1", model.Start)
	backfill(t, newSetup(t, 1), dir)
	content := must(os.ReadFile(file))(t)
	content[strings.Index(string(content), "PubsubMessage")] ^= 1 // where Avro has no checksum
	check(t, os.WriteFile(file, content, 0o666))
	_, err := newSetup(t, 1).Backfill(t.Context(), pipelines.BackfillOptions{Input: inputOf(t, dir)})
	errorHas(t, "backfill", err, file+": the file is damaged")
}

func TestAnIndexThatIsDeletedOrDamagedHasNoEffect(t *testing.T) {
	flip := func(at func(content []byte) int) func(string, string) {
		return func(_, stored string) {
			content := must(os.ReadFile(stored))(t)
			content[at(content)] ^= 1
			check(t, os.WriteFile(stored, content, 0o666))
		}
	}
	for name, harm := range map[string]func(dir, stored string){
		"deleted":     func(dir, _ string) { check(t, os.RemoveAll(filepath.Join(dir, "index"))) },
		"fingerprint": flip(func(content []byte) int { return len(content) - 1 }),
		"arrivals":    flip(func(content []byte) int { return strings.Index(string(content), `"To":1`) + len(`"To":`) + 1 }),
	} {
		s, dir := fixture.Setup(t, "meters: [{slug: calls, eventType: call, aggregation: COUNT}]"), t.TempDir()
		sealCall(t, dir, "retried", model.Start)
		sealCall(t, dir, "second", model.Start.AddDate(0, 0, 2))
		backfill(t, s, dir)
		harm(dir, must(filepath.Glob(filepath.Join(dir, "index", "*", "*", "*01.avro.index")))(t)[0])
		for night := 4; night <= 5; night++ { // only the index tells that the first file has this key
			sealCall(t, dir, "retried", model.Start.AddDate(0, 0, night))
			equal(t, name+": rejected", 0, backfill(t, s, dir).Rejected)
		}
		equal(t, name+": calls", [][]string{{"2"}}, rows(t, s, finalCalls))
	}
}
