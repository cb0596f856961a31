package ingest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
	"tallyline/io/notice"
)

const (
	parallelPulls    = 8
	ackIDsPerRequest = 1000
	// ackDelay lets the deliveries of one batch share their requests.
	ackDelay = 5 * time.Millisecond
)

func isPubSub(name string) bool { return pubsub.ValidName(name, "subscriptions") }

// pubSubReceiver pulls from a subscription in parallel, a response at a time. Leases are never
// extended: a message that the archive cannot take in time is simply repeated.
type pubSubReceiver struct {
	subscription *pubsub.Subscription
	estimate     estimate
	failedAt     atomic.Pointer[time.Time] // when a pull last failed
	probed       chan pubsub.Response      // what listening came upon, for Receive to deliver

	mutex    sync.Mutex
	archived []string // the ack ids that have yet to be sent
	acks     sync.WaitGroup
}

func openPubSub(o Options, resumed bool) (Receiver, error) {
	now := time.Now()
	subscription, err := pubsub.Subscribe(context.Background(), o.Subscription)
	if err != nil {
		return nil, err
	}
	r := &pubSubReceiver{
		subscription: subscription,
		estimate:     estimate{delay: o.Delay, redelivery: subscription.Redelivery, heldUntil: now.Add(o.Delay)},
		probed:       make(chan pubsub.Response, 1),
	}
	if resumed {
		r.estimate.interrupted(now)
	}
	return r, nil
}

func (r *pubSubReceiver) Receive(ctx context.Context, deliveries chan<- Delivery) error {
	group, pulling := errgroup.WithContext(ctx)
	for range parallelPulls {
		group.Go(func() error { return r.keepPulling(pulling, deliveries) })
	}
	for pulling.Err() == nil {
		select {
		case response := <-r.probed:
			r.deliver(pulling, response, deliveries)
		case <-pulling.Done():
		}
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (r *pubSubReceiver) keepPulling(ctx context.Context, deliveries chan<- Delivery) error {
	for ctx.Err() == nil {
		var response pubsub.Response
		err := notice.Retry(ctx, "receive from Pub/Sub", func() (err error) {
			response, err = r.subscription.Pull(ctx)
			if err != nil {
				r.failedAt.Store(new(time.Now()))
			}
			return err
		})
		if err != nil {
			return err
		}
		r.deliver(ctx, response, deliveries)
	}
	return nil
}

func (r *pubSubReceiver) deliver(ctx context.Context, response pubsub.Response, deliveries chan<- Delivery) {
	if len(response.Messages) == 0 {
		return
	}
	ackIDs := response.AckIDs
	done := func(err error) {
		if err == nil {
			r.acknowledge(ackIDs)
		}
	}
	select {
	case deliveries <- Delivery{Messages: response.Messages, Bytes: response.Bytes, Done: done}:
	case <-ctx.Done():
	}
}

func (r *pubSubReceiver) Watermark(ctx context.Context, now time.Time, batch []files.Message) int64 {
	if len(batch) > 0 {
		byTime := func(a, b files.Message) int { return a.PublishTime.Compare(b.PublishTime) }
		r.estimate.received(now, slices.MinFunc(batch, byTime).PublishTime)
	} else if !r.listening(ctx) {
		r.estimate.interrupted(time.Now())
	}
	r.estimate.checkPause(now)
	return r.estimate.at(now)
}

// listening reports whether silence means that there are no messages, and not that Pub/Sub is away.
func (r *pubSubReceiver) listening(ctx context.Context) bool {
	if failedAt := r.failedAt.Load(); failedAt != nil && time.Since(*failedAt) < pubsub.PullTime {
		return false
	}
	response, err := r.subscription.PullAtOnce(ctx)
	if len(response.Messages) == 0 {
		return err == nil
	}
	select {
	case r.probed <- response:
		return true
	default: // the message will come again, as after an outage
		return false
	}
}

// acknowledge works in the background. If it fails the messages come again, and count once.
func (r *pubSubReceiver) acknowledge(ackIDs []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.archived) == 0 {
		r.acks.Go(r.sendAcks)
	}
	r.archived = append(r.archived, ackIDs...)
}

func (r *pubSubReceiver) sendAcks() {
	time.Sleep(ackDelay)
	r.mutex.Lock()
	ackIDs := r.archived
	r.archived = nil
	r.mutex.Unlock()
	for part := range slices.Chunk(ackIDs, ackIDsPerRequest) {
		r.acks.Go(func() {
			if err := r.subscription.Acknowledge(part); err != nil {
				notice.Printf("Cannot acknowledge %d archived messages, so they will come again: %v", len(part), err)
			}
		})
	}
}

func (r *pubSubReceiver) Close() {
	r.acks.Wait()
	_ = r.subscription.Close() // nothing is left to lose
}
