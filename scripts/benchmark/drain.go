package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
)

// drain times how fast a stream empties a backlog: with and without a hot ad, and with one click to a
// message beside a consumer that only pulls and acknowledges.
func drain(ctx context.Context, r *rig) ([]timing, error) {
	fmt.Println("| Backlog | Consumer | Clicks | Best s | Clicks/s |\n|---|---|--:|--:|--:|")
	for _, c := range []struct {
		backlog, consumer string
		clicks            int64
		perMessage        int
		hotShare          float64
		consume           func(context.Context, *feed) (time.Duration, error)
	}{
		{"100 a message, 10% on one ad", "stream", r.events, clicksPerMessage, usualHotShare, r.drainByStream},
		{"100 a message, 50% on one ad", "stream", r.events, clicksPerMessage, 0.5, r.drainByStream},
		{"1 a message", "pull and acknowledge", r.events / 10, 1, usualHotShare, drainByClient},
		{"1 a message", "stream", r.events / 10, 1, usualHotShare, r.drainByStream},
	} {
		var times []time.Duration
		for range r.repeat {
			f, err := newFeed(ctx, r.seed, c.hotShare)
			for err == nil && f.sent < c.clicks {
				err = f.send(ctx, c.perMessage, "")
			}
			if err != nil || f.publisher.Flush(ctx) != nil {
				return nil, errors.Join(errors.New("publishing failed"), err)
			}
			took, err := c.consume(ctx, f)
			times = append(times, took)
			if err != nil {
				return nil, err
			}
		}
		best := slices.Min(times).Seconds()
		fmt.Printf("| %s | %s | %d | %.1f | %.0f |\n", c.backlog, c.consumer, c.clicks, best, float64(c.clicks)/best)
	}
	return nil, nil
}

func (r *rig) drainByStream(ctx context.Context, f *feed) (time.Duration, error) {
	start := time.Now()
	s, err := r.startStream(ctx, f)
	for counted := int64(0); err == nil && counted < f.distinct; time.Sleep(50 * time.Millisecond) {
		counted, err = s.counted()
	}
	if err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, r.stop(ctx, s, f)
}

func drainByClient(ctx context.Context, f *feed) (time.Duration, error) {
	receiving, stop := context.WithCancel(ctx)
	defer stop()
	subscriber := f.client.Subscriber(f.subscription)
	subscriber.ReceiveSettings.NumGoroutines = 4
	subscriber.ReceiveSettings.MaxOutstandingMessages = 100_000
	var received, took atomic.Int64
	start := time.Now()
	err := subscriber.Receive(receiving, func(_ context.Context, m *gcp.Message) {
		m.Ack()
		if received.Add(1) == f.sent {
			took.Store(int64(time.Since(start)))
			stop()
		}
	})
	return time.Duration(took.Load()), errors.Join(err, f.close(ctx))
}
