package pubsub

import (
	"context"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"

	"tallyline/io/files"
)

// PullTime is how long a pull waits for messages. It bounds how long Pub/Sub can go on giving them
// to a process that has died.
const PullTime = 5 * time.Second

const (
	messagesPerPull = 1000
	usualLease      = 10 * time.Second
)

// Subscription makes single pulls. The client's own Receive would start a goroutine for each message
// and hide an outage, and after a kill Google's emulator feeds its streaming pulls for minutes.
type Subscription struct {
	// Redelivery is how long the messages of a pull that has died may take to come again.
	Redelivery time.Duration

	client *gcp.Client
	name   string
}

// Response is the messages of one pull.
type Response struct {
	Messages []files.Message
	AckIDs   []string
	Bytes    int
}

// Subscribe connects to a subscription. It does not check that there is one: Await does.
func Subscribe(ctx context.Context, name string) (*Subscription, error) {
	client, err := connect(ctx, name)
	if err != nil {
		return nil, err
	}
	found, _ := describe(ctx, client, name) // an account that only receives is refused
	lease := max(usualLease, time.Duration(found.GetAckDeadlineSeconds())*time.Second)
	return &Subscription{Redelivery: PullTime + 2*lease, client: client, name: name}, nil
}

// Pull waits a while for messages. An empty response means that Pub/Sub has none.
func (s *Subscription) Pull(ctx context.Context) (Response, error) {
	response, err := s.pull(ctx, &pubsubpb.PullRequest{MaxMessages: messagesPerPull}, PullTime)
	if isTimeout(err) { // either there were no messages, or Pub/Sub is away
		response, err = s.PullAtOnce(ctx)
	}
	return response, explain(s.name, err)
}

// PullAtOnce is a pull that Pub/Sub answers even if it has no messages. Only such an answer tells
// silence from an outage: other calls may work while pulls do not.
func (s *Subscription) PullAtOnce(ctx context.Context) (Response, error) {
	//nolint:staticcheck // discouraged for throughput, and the pulls that carry the load do wait
	request := &pubsubpb.PullRequest{MaxMessages: 1, ReturnImmediately: true}
	response, err := s.pull(ctx, request, answerTime)
	if isTimeout(err) {
		return Response{}, noAnswer(s.name, err)
	}
	return response, err
}

// pull makes one attempt. The client would retry until the deadline, and so make failure look like silence.
func (s *Subscription) pull(ctx context.Context, request *pubsubpb.PullRequest, limit time.Duration) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request.Subscription = s.name
	noRetries := gax.WithRetry(func() gax.Retryer { return nil })
	answer, err := s.client.SubscriptionAdminClient.Pull(ctx, request, noRetries)
	if err != nil {
		return Response{}, err
	}
	received := answer.GetReceivedMessages()
	response := Response{Messages: make([]files.Message, len(received)), AckIDs: make([]string, len(received))}
	for i, one := range received {
		m := one.GetMessage()
		response.Messages[i] = files.Message{
			ID:           m.GetMessageId(),
			PublishTime:  m.GetPublishTime().AsTime(),
			Attributes:   m.GetAttributes(),
			Data:         m.GetData(),
			Subscription: s.name,
			OrderingKey:  m.GetOrderingKey(),
		}
		response.AckIDs[i] = one.GetAckId()
		response.Bytes += len(m.GetData()) + len(one.GetAckId())
	}
	return response, nil
}

// Acknowledge tells Pub/Sub not to deliver some messages again.
func (s *Subscription) Acknowledge(ackIDs []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), usualLease)
	defer cancel()
	request := &pubsubpb.AcknowledgeRequest{Subscription: s.name, AckIds: ackIDs}
	return s.client.SubscriptionAdminClient.Acknowledge(ctx, request)
}

// Close ends the connection.
func (s *Subscription) Close() error { return s.client.Close() }
