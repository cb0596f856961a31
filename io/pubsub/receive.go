package pubsub

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tallyline/io/files"
	"tallyline/io/notice"
)

const (
	pulls           = 8
	messagesPerPull = 1000
	// pullTime bounds how long Pub/Sub can go on giving messages to a process that has died.
	pullTime         = 5 * time.Second
	usualLease       = 10 * time.Second
	ackIDsPerRequest = 1000
)

// Delivery is some messages that came together.
type Delivery struct {
	Messages []files.Message
	AckIDs   []string
	Bytes    int
}

// Receiver pulls from a subscription in parallel, a response at a time. The client's own Receive
// would start a goroutine for each message and hide an outage, and after a kill Google's emulator
// feeds its streaming pulls for minutes. Leases are never extended: a message that the archive cannot
// take in time is simply repeated.
type Receiver struct {
	// Deliveries holds only a few, so pulls stop when nobody takes them.
	Deliveries chan Delivery
	// Redelivery is how long the messages of a pull that has died may take to come again.
	Redelivery time.Duration

	client       *gcp.Client
	subscription string
	failing      atomic.Bool
	acks         sync.WaitGroup
}

// NewReceiver returns a receiver that has yet to be run.
func NewReceiver(ctx context.Context, subscription string) (*Receiver, error) {
	client, err := connect(ctx, subscription)
	if err != nil {
		return nil, err
	}
	found, _ := describe(ctx, client, subscription) // which an account that only receives may not
	lease := max(usualLease, time.Duration(found.GetAckDeadlineSeconds())*time.Second)
	return &Receiver{Deliveries: make(chan Delivery, 1), Redelivery: pullTime + 2*lease, client: client, subscription: subscription}, nil
}

// Run pulls until ctx ends or the subscription is refused, and then closes Deliveries.
func (r *Receiver) Run(ctx context.Context) error {
	defer close(r.Deliveries)
	group, pullsCtx := errgroup.WithContext(ctx)
	for range pulls {
		group.Go(func() error {
			for pullsCtx.Err() == nil {
				if err := notice.Retry(pullsCtx, "receive from Pub/Sub", func() error { return r.pull(pullsCtx) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (r *Receiver) pull(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, pullTime)
	defer cancel()
	response, err := r.client.SubscriptionAdminClient.Pull(waiting, &pubsubpb.PullRequest{Subscription: r.subscription, MaxMessages: messagesPerPull})
	if err != nil && (waiting.Err() != nil || status.Code(err) == codes.DeadlineExceeded) { // there was nothing, or nobody
		err = probe(ctx, r.client, r.subscription)
	} else {
		err = explain(r.subscription, err)
	}
	if r.failing.Store(err != nil); len(response.GetReceivedMessages()) > 0 {
		select {
		case r.Deliveries <- r.deliveryOf(response.GetReceivedMessages()):
		case <-ctx.Done():
		}
	}
	return err
}

func (r *Receiver) deliveryOf(received []*pubsubpb.ReceivedMessage) Delivery {
	d := Delivery{Messages: make([]files.Message, len(received)), AckIDs: make([]string, len(received))}
	for i, one := range received {
		m := one.GetMessage()
		d.Messages[i] = files.Message{
			ID: m.GetMessageId(), PublishTime: m.GetPublishTime().AsTime(), Attributes: m.GetAttributes(), Data: m.GetData(),
			Subscription: r.subscription, OrderingKey: m.GetOrderingKey(),
		}
		d.AckIDs[i], d.Bytes = one.GetAckId(), d.Bytes+len(m.GetData())+len(one.GetAckId())
	}
	return d
}

// Listening reports whether silence means that there are no messages, and not that Pub/Sub is away.
func (r *Receiver) Listening(ctx context.Context) bool {
	return !r.failing.Load() && probe(ctx, r.client, r.subscription) == nil
}

// Acknowledge works in the background. If it fails the messages come again, and count once.
func (r *Receiver) Acknowledge(ackIDs []string) {
	for part := range slices.Chunk(ackIDs, ackIDsPerRequest) {
		r.acks.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), usualLease)
			defer cancel()
			if err := r.client.SubscriptionAdminClient.Acknowledge(ctx, &pubsubpb.AcknowledgeRequest{Subscription: r.subscription, AckIds: part}); err != nil {
				notice.Printf("Cannot acknowledge %d archived messages, so they will come again: %v", len(part), err)
			}
		})
	}
}

// Close waits for the acknowledgements.
func (r *Receiver) Close() {
	r.acks.Wait()
	_ = r.client.Close() // nothing is left to lose
}
