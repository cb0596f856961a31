package pubsub

import (
	"context"
	"crypto/rand"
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

// Lease is how long Pub/Sub waits for an acknowledgement before it delivers a message again. It is
// the shortest there is, so what a dead process held comes back soon. Leases are never extended:
// a message that the archive cannot take in that time is simply repeated.
const Lease = 10 * time.Second

const (
	pulls = 4
	// Pub/Sub stops sending on a pull that has this much unacknowledged.
	outstandingMessages = 25_000
	outstandingBytes    = 32 << 20
	ackIDsPerRequest    = 1000
)

// Delivery is some messages that came together.
type Delivery struct {
	Messages []files.Message
	AckIDs   []string
	Bytes    int
}

// Receiver pulls from a subscription in parallel. It works on whole responses, where the client's
// own Receive would start a goroutine for each message, and hide an outage.
type Receiver struct {
	// Deliveries holds only a few, so pulls stop when nobody takes them.
	Deliveries chan Delivery

	client       *gcp.Client
	subscription string
	pulling      atomic.Int32
	acks         sync.WaitGroup
}

// NewReceiver returns a receiver that has yet to be run.
func NewReceiver(ctx context.Context, subscription string) (*Receiver, error) {
	client, err := connect(ctx, subscription)
	return &Receiver{Deliveries: make(chan Delivery, pulls), client: client, subscription: subscription}, err
}

// Run pulls until ctx ends or the subscription is refused, and then closes Deliveries.
func (r *Receiver) Run(ctx context.Context) error {
	defer close(r.Deliveries)
	group, pullsCtx := errgroup.WithContext(ctx)
	clientID := rand.Text()
	for range pulls {
		group.Go(func() error {
			for pullsCtx.Err() == nil {
				if err := notice.Retry(pullsCtx, "receive from Pub/Sub", func() error { return r.pull(pullsCtx, clientID) }); err != nil {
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

// pull returns nil when Pub/Sub ends a pull that has lasted, as it does every few minutes.
func (r *Receiver) pull(ctx context.Context, clientID string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := probe(ctx, r.client, r.subscription); err != nil {
		return err
	}
	stream, err := r.client.SubscriptionAdminClient.StreamingPull(ctx)
	if err != nil {
		return explain(r.subscription, err)
	}
	// If this fails, Recv says why.
	_ = stream.Send(&pubsubpb.StreamingPullRequest{
		Subscription: r.subscription, ClientId: clientID, StreamAckDeadlineSeconds: int32(Lease / time.Second),
		MaxOutstandingMessages: outstandingMessages, MaxOutstandingBytes: outstandingBytes,
	})
	r.pulling.Add(1)
	defer r.pulling.Add(-1)
	for began := time.Now(); ; {
		response, err := stream.Recv()
		if code := status.Code(err); err != nil && time.Since(began) > Lease && (code == codes.Unavailable || code == codes.Unknown) {
			return nil
		}
		if err != nil {
			return explain(r.subscription, err)
		}
		select {
		case r.Deliveries <- r.deliveryOf(response.GetReceivedMessages()):
		case <-ctx.Done():
			return nil
		}
	}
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
	return r.pulling.Load() > 0 && probe(ctx, r.client, r.subscription) == nil
}

// Acknowledge works in the background. If it fails the messages come again, and count once.
func (r *Receiver) Acknowledge(ackIDs []string) {
	for part := range slices.Chunk(ackIDs, ackIDsPerRequest) {
		r.acks.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), Lease)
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
