package stream_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/archive"
	"tallyline/io/files"
)

func punctualCall(key string, at time.Time) model.Record {
	return model.Record{Type: "call", Tenant: "a", Key: key, Status: "200", Occurred: at, Arrival: at}
}

// sealCall adds a sealed file with one call to an archive, and returns its path.
func sealCall(t *testing.T, dir, key string, at time.Time) string {
	a := fixture.Must(archive.Create(dir))(t)
	messages := []files.Message{{ID: key, PublishTime: at, Data: punctualCall(key, at).JSON()}}
	fixture.Must(a.Append(fixture.Must(a.Head())(t), at.Add(10*time.Minute).UnixNano(), messages))(t)
	return fixture.Must(a.Seal())(t)[0]
}

func errorHas(t *testing.T, what string, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s gave %v; want an error with %q", what, err, text)
	}
}

// streamOnce starts a stream, and stops it at once.
func streamOnce(t *testing.T, s run.Setup, dir string) error {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := stream.Live(ctx, s, stream.Options{
		Subscription: demo.Subscription, Archive: dir, Delay: time.Second, Watch: func(stream.Status) { stop() },
	})
	return err
}

const finalCalls = "SELECT sum(value) FROM usage_final WHERE meter = 'calls'"

func TestEveryReaderOfAnArchiveRefusesAGap(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	sealCall(t, dir, "1", model.Start)
	lost := sealCall(t, dir, "2", model.Start.Add(time.Hour))
	sealCall(t, dir, "3", model.Start.Add(2*time.Hour))
	fixture.Check(t, os.Remove(lost))

	_, err := run.OpenInput([]string{dir}, 1)
	errorHas(t, "input from the archive", err, lost)
	errorHas(t, "stream", streamOnce(t, s, dir), lost)
	settler, o := fixture.SettleSetup(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o.Subscription = demo.Subscription
	o.Archive = dir
	o.Watch = func(status *settle.Summary) {
		if status.State == "running" {
			stop()
		}
	}
	_, err = settle.Run(ctx, settler, o)
	errorHas(t, "settle", err, lost)

	fixture.Must(archive.AcceptLoss(dir))(t)
	fixture.Backfill(t, s, dir)
	fixture.Equal(t, "calls", [][]string{{"2"}}, fixture.Rows(t, s, finalCalls))
}

func TestABackfillChecksTheContentOfAFileThatIsIndexed(t *testing.T) {
	dir := t.TempDir()
	file := sealCall(t, dir, "1", model.Start)
	sealCall(t, dir, "2", model.Start.Add(time.Minute)) // the newest file is checked on opening
	fixture.Backfill(t, fixture.NewSetup(t, 1), dir)
	content := fixture.Must(os.ReadFile(file))(t)
	// With another sync marker throughout, the file is still good Avro. Only the manifest can tell.
	marker := content[len(content)-16:]
	content = bytes.ReplaceAll(content, marker, bytes.Repeat([]byte{7}, len(marker)))
	fixture.Check(t, os.WriteFile(file, content, 0o666))
	_, err := backfill.Run(t.Context(), fixture.NewSetup(t, 1), backfill.Options{Input: fixture.InputOf(t, dir)})
	errorHas(t, "backfill", err, file+": the file is damaged")
}

func TestAnIndexThatIsDeletedOrDamagedHasNoEffect(t *testing.T) {
	flip := func(at func(content []byte) int) func(string, string) {
		return func(_, stored string) {
			content := fixture.Must(os.ReadFile(stored))(t)
			content[at(content)] ^= 1
			fixture.Check(t, os.WriteFile(stored, content, 0o666))
		}
	}
	for name, harm := range map[string]func(dir, stored string){
		"deleted":     func(dir, _ string) { fixture.Check(t, os.RemoveAll(filepath.Join(dir, "index"))) },
		"fingerprint": flip(func(content []byte) int { return len(content) - 1 }),
		"arrivals": flip(func(content []byte) int {
			return strings.Index(string(content), `"To":1`) + len(`"To":`) + 1
		}),
	} {
		s := fixture.Setup(t, "meters: [{slug: calls, eventType: call, aggregation: COUNT}]")
		dir := t.TempDir()
		sealCall(t, dir, "retried", model.Start)
		sealCall(t, dir, "second", model.Start.AddDate(0, 0, 2))
		fixture.Backfill(t, s, dir)
		harm(dir, fixture.Must(filepath.Glob(filepath.Join(dir, "index", "*", "*", "*01.avro.index")))(t)[0])
		for night := 4; night <= 5; night++ { // only the index tells that the first file has this key
			sealCall(t, dir, "retried", model.Start.AddDate(0, 0, night))
			fixture.Equal(t, name+": rejected", 0, fixture.Backfill(t, s, dir).Rejected)
		}
		fixture.Equal(t, name+": calls", [][]string{{"2"}}, fixture.Rows(t, s, finalCalls))
	}
}
