package ingest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tallyline/io/ingest/pubsub"
)

// service answers questions about a subscription, whatever becomes of pulls.
type service struct {
	pubsubpb.UnimplementedSubscriberServer
	describeErr error
	pull        func(context.Context, *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error)
}

func (s *service) GetSubscription(context.Context, *pubsubpb.GetSubscriptionRequest) (*pubsubpb.Subscription, error) {
	return &pubsubpb.Subscription{}, s.describeErr
}

func (s *service) Pull(ctx context.Context, request *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error) {
	return s.pull(ctx, request)
}

func fail(context.Context, *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error) {
	return nil, status.Error(codes.Unavailable, "down")
}

func hang(ctx context.Context, _ *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// answerAtOnce has the messages only for a pull that does not wait.
func answerAtOnce(messages ...*pubsubpb.ReceivedMessage) *service {
	pull := func(ctx context.Context, request *pubsubpb.PullRequest) (*pubsubpb.PullResponse, error) {
		if !request.GetReturnImmediately() { //nolint:staticcheck // the receiver sets it
			return hang(ctx, request)
		}
		return &pubsubpb.PullResponse{ReceivedMessages: messages}, nil
	}
	return &service{pull: pull}
}

// receiverOf starts a receiver of the service, and returns it with its deliveries.
func receiverOf(t *testing.T, s *service) (*pubSubReceiver, <-chan Delivery) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer()
	pubsubpb.RegisterSubscriberServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("PUBSUB_EMULATOR_HOST", listener.Addr().String())

	receiver, err := openPubSub(Options{Subscription: "projects/p/subscriptions/s"}, false)
	check(t, err)
	deliveries := make(chan Delivery)
	var receiving sync.WaitGroup
	receiving.Go(func() { _ = receiver.Receive(t.Context(), deliveries) })
	t.Cleanup(receiver.Close)
	t.Cleanup(receiving.Wait)
	return receiver.(*pubSubReceiver), deliveries
}

func TestOnlyAnAnsweredPullShowsThatThereAreNoMessages(t *testing.T) {
	denied := status.Error(codes.PermissionDenied, "only for receiving")
	for name, c := range map[string]struct {
		service   *service
		listening bool
	}{
		"idle":                          {answerAtOnce(), true},
		"pulls fail":                    {&service{pull: fail}, false},
		"pulls fail, the probe refused": {&service{pull: fail, describeErr: denied}, false},
		"pulls hang":                    {&service{pull: hang}, false},
	} {
		t.Run(name, func(t *testing.T) {
			receiver, _ := receiverOf(t, c.service)
			if got := receiver.listening(t.Context()); got != c.listening {
				t.Errorf("listening is %t", got)
			}
		})
	}
}

func TestAMessageThatListeningComesUponIsDelivered(t *testing.T) {
	receiver, deliveries := receiverOf(t, answerAtOnce(&pubsubpb.ReceivedMessage{AckId: "a"}))
	receiver.listening(t.Context())
	select {
	case delivery := <-deliveries:
		if len(delivery.Messages) != 1 {
			t.Errorf("got %v", delivery.Messages)
		}
	case <-time.After(pubsub.PullTime - time.Second): // after which the other pulls would find it too
		t.Error("the message was dropped")
	}
}
