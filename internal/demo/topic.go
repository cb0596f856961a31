package demo

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
)

// The names within a Topic.
const (
	TopicName    = "projects/demo/topics/usage"
	Subscription = "projects/demo/subscriptions/usage"
)

// Topic is a Pub/Sub within this process, on loopback, with one topic and one subscription.
type Topic struct {
	*pstest.Server
	behind atomic.Int64 // how far its clock is behind the real one
	frozen atomic.Int64 // if not zero, what its clock shows
}

// NewTopic also points this process's Pub/Sub clients at the topic.
func NewTopic() (*Topic, error) {
	t := &Topic{Server: pstest.NewServer()}
	t.SetTimeNowFunc(func() time.Time {
		if frozen := t.frozen.Load(); frozen != 0 {
			return time.Unix(0, frozen)
		}
		return time.Now().Add(-time.Duration(t.behind.Load()))
	})
	_, topicErr := t.GServer.CreateTopic(context.Background(), &pubsubpb.Topic{Name: TopicName})
	_, err := t.GServer.CreateSubscription(context.Background(),
		&pubsubpb.Subscription{Name: Subscription, Topic: TopicName, AckDeadlineSeconds: 10})
	return t, errors.Join(topicErr, err, os.Setenv("PUBSUB_EMULATOR_HOST", t.Addr))
}

func message(deliveries []Delivery) []byte {
	var lines strings.Builder
	for _, delivery := range deliveries {
		lines.WriteString(delivery.Record + "\n")
	}
	return []byte(lines.String())
}

// Backlog publishes past deliveries, which are in order, half a minute of them to a message. They come
// out in no order. The last goes in first, because pstest drops what its clock shows to be old.
func (t *Topic) Backlog(deliveries []Delivery) {
	for len(deliveries) > 0 {
		at := deliveries[len(deliveries)-1].Arrival.Truncate(30 * time.Second)
		first, _ := slices.BinarySearchFunc(deliveries, at,
			func(d Delivery, at time.Time) int { return d.Arrival.Compare(at) })
		t.frozen.Store(at.UnixNano())
		t.behind.Store(int64(time.Since(at)))
		t.Publish(TopicName, message(deliveries[first:]), nil)
		deliveries = deliveries[:first]
	}
	t.frozen.Store(0)
}

// Drained reports whether every message has been acknowledged.
func (t *Topic) Drained() bool {
	return !slices.ContainsFunc(t.Messages(), func(m *pstest.Message) bool { return m.Acks == 0 })
}

// Rate is the events that Flow publishes each second.
const Rate = 10

// Flow publishes the events that occur from a time on, a few minutes back at most, until ctx ends.
func (t *Topic) Flow(ctx context.Context, since time.Time) {
	since = since.Add(usualDelay)
	for seed := uint64(100); ctx.Err() == nil; seed++ {
		if t.Drained() {
			t.ClearMessages() // pstest would keep them all
		}
		now := time.Now()
		if length := min(now.Sub(since), 3*time.Minute); length >= time.Second {
			t.Publish(TopicName, message(Traffic(seed, int(length*Rate/time.Second), now.Add(-length), length)), nil)
			since = now
		}
		time.Sleep(time.Second)
	}
}
