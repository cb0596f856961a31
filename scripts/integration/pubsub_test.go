//go:build integration

package integration

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"tallyline/internal/testkit/model"
)

var kills = flag.Int("kills", 5, "how often the stream is killed")

const (
	liveWindow   = 5 * time.Second
	liveLateness = 15 * time.Second
)

// liveConfig lets windows close, and state expire, many times within a test.
var liveConfig = strings.NewReplacer("window: 1m", "window: 5s", "allowedLateness: 2m", "allowedLateness: 15s",
	"fastHorizon: 10m", "fastHorizon: 20s").
	Replace(model.Config)

// producer publishes events as they occur, and remembers them for the model.
type producer struct {
	*site
	topic, subscription string
	publisher           *pubsub.Publisher
	all, onTime         []model.Record
}

func newProducer(s *site) *producer {
	client, err := pubsub.NewClient(s.Context(), "test-project")
	s.check(err)
	s.Cleanup(func() { _ = client.Close() })
	name := "t" + rand.Text()
	p := &producer{
		site:         s,
		topic:        "projects/test-project/topics/" + name,
		subscription: "projects/test-project/subscriptions/" + name,
	}
	_, err = client.TopicAdminClient.CreateTopic(s.Context(), &pubsubpb.Topic{Name: p.topic})
	s.check(err)
	_, err = client.SubscriptionAdminClient.CreateSubscription(s.Context(),
		&pubsubpb.Subscription{Name: p.subscription, Topic: p.topic})
	s.check(err)
	p.publisher = client.Publisher(p.topic)
	return p
}

// start publishes until it is stopped. Each event is late, or on time by a wide margin, and its
// repeats are the same, so the order in which Pub/Sub delivers them decides nothing.
func (p *producer) start() (stop func()) {
	ctx, cancel := context.WithCancel(p.Context())
	done := make(chan error)
	random := mathrand.New(mathrand.NewPCG(*seed, 1))
	go func() {
		var err error
		var previous []model.Record
		for round := 0; ctx.Err() == nil && err == nil; round++ {
			batch := p.next(random, round)
			for _, records := range [][]model.Record{batch[:1], batch[1:], previous[:len(previous)/4]} {
				if len(records) > 0 && err == nil {
					_, err = p.publisher.Publish(p.Context(), &pubsub.Message{Data: model.Lines(records)}).
						Get(p.Context())
				}
			}
			previous = batch
			time.Sleep(50 * time.Millisecond)
		}
		done <- err
	}()
	return func() {
		// The first late events belong to windows from before the stream, which reconcile leaves out.
		p.await(
			"SELECT MAX(occurred_at) >= (SELECT MIN(covered_from) FROM coverage WHERE kind = 'stream') FROM " +
				"late_events",
		)
		cancel()
		p.check(<-done)
	}
}

func (p *producer) next(random *mathrand.Rand, round int) []model.Record {
	batch := model.History(random, 20, model.Mix{})
	now := time.Now().Truncate(time.Millisecond)
	for i := range batch {
		r := &batch[i]
		r.Key, r.Arrival, r.Occurred = fmt.Sprint(
			round,
			"-",
			i,
		), now, now.Add(time.Duration(random.IntN(4000)-2000)*time.Millisecond)
		if random.IntN(20) == 0 {
			r.Occurred = now.Add(-liveWindow - liveLateness - time.Second)
		} else {
			p.onTime = append(p.onTime, *r)
		}
	}
	p.all = append(p.all, batch...)
	return batch
}

func (p *producer) stream(args ...string) *exec.Cmd {
	if !slices.Contains(args, "--archive") {
		args = append([]string{"--archive", "archive"}, args...)
	}
	cmd := p.command(append([]string{"stream", "--subscription", p.subscription, "--delivery-delay", "2s"}, args...)...)
	p.check(cmd.Start())
	return cmd
}

func (s *site) kill(stream *exec.Cmd) {
	s.check(stream.Process.Kill())
	if err := stream.Wait(); err == nil || err.Error() != "signal: killed" {
		s.Fatalf("the stream ended by itself: %v", err)
	}
}

// finish waits until every window has closed, stops the stream, and holds all numbers to the model.
func (p *producer) finish(stream *exec.Cmd, archive string) {
	p.await(
		"SELECT MAX(complete_through) > " + timestamp(
			time.Now().Add(2*time.Second+liveWindow+liveLateness),
		) + " FROM progress",
	)
	p.check(stream.Process.Signal(syscall.SIGTERM))
	p.check(stream.Wait())

	if missed := p.rows("SELECT COUNT(*), MIN(arrived_at), MAX(arrived_at) FROM late_events " +
		"WHERE missed")[0]; missed[0] != "0" {
		p.Logf("Pub/Sub delivered %s events behind the watermark, published from %s to %s", missed[0],
			missed[1], missed[2])
	}
	windowOf := func(t time.Time) string { return t.Truncate(liveWindow).UTC().Format(time.RFC3339) }
	p.Log(p.run("backfill", "--input", archive))
	p.expect("usage_final", "window_start", model.Final(p.all).By(windowOf))
	p.expect("usage_fast", "window_start", model.Final(p.onTime).By(windowOf))
	out, _ := p.command("reconcile", "--json").Output() // so many late events may be past the tolerance
	if !strings.Contains(string(out), `"late":`) {
		p.Errorf("reconcile found %s", out)
	}
	// After a kill, a late event's repeat can come before it, and then the event itself is the duplicate.
	other := p.rows("SELECT COUNT(*) FROM divergence WHERE cause NOT IN ('late', 'duplicate', 'late,duplicate')")
	if other[0][0] != "0" {
		p.Errorf("%s differences are not from late events", other[0][0])
	}
}

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	p := newProducer(newSite(t, liveConfig, "PUBSUB_EMULATOR_HOST"))
	stopProducing := p.start()
	for kill := range *kills {
		stream := p.stream()
		life := time.Duration(p.random.IntN(3000)) * time.Millisecond
		// Some live until the watermark has moved on and they have settled, which after a restart takes longer.
		if kill == 0 {
			life += 30 * time.Second
		} else if kill%6 == 0 {
			life += 42 * time.Second
		}
		time.Sleep(life)
		p.kill(stream)
	}
	stream := p.stream()
	stopProducing()
	p.finish(stream, "archive")
}

func TestPublishSendsAnyFile(t *testing.T) {
	prismLane.join(t)
	p := newProducer(newSite(t, model.Config, "PUBSUB_EMULATOR_HOST"))
	now := time.Now().UTC().Format(time.DateTime)
	p.write(
		"events.csv",
		[]byte(
			"Event Type;Tenant ID;Event ID;Occurred "+
				"At;Quantity\nwork;a;1;"+now+";1,5\nwork;a;2;"+now+";1.000\nwork;a;2;"+now+";1.000\n",
		),
	)
	if out := p.run(
		"publish", "--topic", p.topic, "--batch", "2", "--rate", "10", "events.csv",
	); !strings.Contains(
		out,
		"3 records in 2 messages",
	) {
		t.Error(out)
	}
	stream := p.stream()
	p.await("SELECT SUM(value) = 1001.5 FROM usage WHERE meter = 'SUM'")
	p.check(stream.Process.Signal(syscall.SIGINT))
	p.check(stream.Wait())
}
