package pubsub

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/sync/errgroup"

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
	failedAt     atomic.Pointer[time.Time]
	probed       chan []*pubsubpb.ReceivedMessage // what Listening came upon, for Run to deliver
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
	return &Receiver{
		Deliveries:   make(chan Delivery, 1),
		Redelivery:   pullTime + 2*lease,
		client:       client,
		subscription: subscription,
		probed:       make(chan []*pubsubpb.ReceivedMessage, 1),
	}, nil
}

// Run pulls until ctx ends or the subscription is refused, and then closes Deliveries.
func (r *Receiver) Run(ctx context.Context) error {
	defer close(r.Deliveries)
	group, pullsCtx := errgroup.WithContext(ctx)
	for range pulls {
		group.Go(func() error {
			for pullsCtx.Err() == nil {
				if err := notice.Retry(pullsCtx, "receive from Pub/Sub", func() error { return r.receive(pullsCtx) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		for {
			select {
			case received := <-r.probed:
				r.deliver(pullsCtx, received)
			case <-pullsCtx.Done():
				return nil
			}
		}
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// receive waits a while for messages, and passes them on.
func (r *Receiver) receive(ctx context.Context) error {
	received, err := r.pull(ctx, &pubsubpb.PullRequest{MaxMessages: messagesPerPull}, pullTime)
	if isTimeout(err) { // there was nothing, or nobody
		received, err = r.pullAtOnce(ctx)
	}
	if err != nil {
		r.failedAt.Store(new(time.Now()))
		return explain(r.subscription, err)
	}
	r.deliver(ctx, received)
	return nil
}

// pullAtOnce is a pull that Pub/Sub answers even if it has no messages. Only such an answer tells
// silence from an outage: other calls may work while pulls do not.
func (r *Receiver) pullAtOnce(ctx context.Context) ([]*pubsubpb.ReceivedMessage, error) {
	//nolint:staticcheck // discouraged for throughput, and the pulls that carry the load do wait
	request := &pubsubpb.PullRequest{MaxMessages: 1, ReturnImmediately: true}
	received, err := r.pull(ctx, request, answerTime)
	if isTimeout(err) {
		return nil, noAnswer(r.subscription, err)
	}
	return received, err
}

// pull makes one attempt. The client would retry until the deadline, and so make failure look like silence.
func (r *Receiver) pull(
	ctx context.Context, request *pubsubpb.PullRequest, patience time.Duration,
) ([]*pubsubpb.ReceivedMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request.Subscription = r.subscription
	noRetries := gax.WithRetry(func() gax.Retryer { return nil })
	response, err := r.client.SubscriptionAdminClient.Pull(ctx, request, noRetries)
	return response.GetReceivedMessages(), err
}

func (r *Receiver) deliver(ctx context.Context, received []*pubsubpb.ReceivedMessage) {
	if len(received) == 0 {
		return
	}
	select {
	case r.Deliveries <- r.deliveryOf(received):
	case <-ctx.Done():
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
	if failedAt := r.failedAt.Load(); failedAt != nil && time.Since(*failedAt) < pullTime {
		return false
	}
	received, err := r.pullAtOnce(ctx)
	if len(received) == 0 {
		return err == nil
	}
	select {
	case r.probed <- received:
		return true
	default: // the message will come again, as after an outage
		return false
	}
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
