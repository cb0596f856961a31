//go:build integration

package integration

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/books"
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

func TestSettlementHoldsThroughKills(t *testing.T) {
	p := newProducer(newSite(t, books.Config, "PUBSUB_EMULATOR_HOST"))
	records, current := books.History(p.random, 3000)
	records = books.Shuffled(p.random, records)
	p.write("history.jsonl", []byte(strings.Join(records[:len(records)/2], "\n")))
	history := []string{"settle", "--as-of", books.AsOf, "--input", "history.jsonl"}
	follow := []string{"settle", "--as-of", books.AsOf, "--subscription", p.subscription, "--archive", "archive"}
	changes := records[len(records)/3:]
	for part := range slices.Chunk(changes, len(changes) / *kills + 1) {
		p.killAfter(p.command(history...), time.Second, func() {})
		p.killAfter(p.command(follow...), 5*time.Second, func() {
			for message := range slices.Chunk(part, len(part)/20+1) {
				_, err := p.publisher.Publish(t.Context(), &pubsub.Message{Data: []byte(strings.Join(message, "\n"))}).Get(t.Context())
				p.check(err)
				time.Sleep(150 * time.Millisecond)
			}
		})
	}
	p.run(history...)
	stream := p.command(follow...)
	p.check(stream.Start())
	p.awaitLedger(current)
	p.check(stream.Process.Signal(syscall.SIGTERM))
	p.check(stream.Wait())
	if out := p.run(history...); !strings.Contains(out, "Parties: 0 changed") {
		t.Errorf("clearing everything again changed something:\n%s", out)
	}
	p.awaitLedger(current)
}
