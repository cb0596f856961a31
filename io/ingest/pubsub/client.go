// Package pubsub makes the calls to Pub/Sub: it pulls for io/ingest, and publishes. If
// PUBSUB_EMULATOR_HOST is set it goes there, without credentials.
package pubsub

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tallyline/io/notice"
)

// answerTime is ample for a call that does not wait for messages.
const answerTime = 3 * time.Second

var resourceName = regexp.MustCompile(`^projects/([^/]+)/(subscriptions|topics)/[^/]+$`)

// ValidName reports whether name is the full name of one of the "subscriptions" or "topics".
func ValidName(name, collection string) bool {
	match := resourceName.FindStringSubmatch(name)
	return match != nil && match[2] == collection
}

func connect(ctx context.Context, resource string) (*gcp.Client, error) {
	client, err := gcp.NewClient(ctx, resourceName.ReplaceAllString(resource, "$1"))
	if err != nil {
		return nil, fmt.Errorf("connecting to Pub/Sub: %w", err)
	}
	return client, nil
}

// explain marks the errors that the user has to mend.
func explain(resource string, err error) error {
	switch status.Code(err) {
	case codes.NotFound:
		return notice.Permanent(fmt.Errorf("%s does not exist; create it, or check its project and name", resource))
	case codes.PermissionDenied:
		const advice = "grant it roles/pubsub.subscriber to stream, or roles/pubsub.publisher to publish"
		return notice.Permanent(fmt.Errorf("this account may not use %s; %s: %w", resource, advice, err))
	case codes.InvalidArgument, codes.FailedPrecondition:
		return notice.Permanent(fmt.Errorf("%s: %w", resource, err))
	}
	return err
}

func describe(ctx context.Context, client *gcp.Client, subscription string) (*pubsubpb.Subscription, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	request := &pubsubpb.GetSubscriptionRequest{Subscription: subscription}
	return client.SubscriptionAdminClient.GetSubscription(ctx, request)
}

// probe asks Pub/Sub about a subscription. An account that may only receive from it gets a refusal,
// which is an answer too.
func probe(ctx context.Context, client *gcp.Client, subscription string) error {
	_, err := describe(ctx, client, subscription)
	if status.Code(err) == codes.PermissionDenied {
		return nil
	}
	if isTimeout(err) {
		return noAnswer(subscription, err)
	}
	return explain(subscription, err)
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded
}

func noAnswer(subscription string, err error) error {
	return fmt.Errorf("no answer about %s; the service or the network is down: %w", subscription, err)
}

// Await returns once the subscription is known to exist. It waits for Pub/Sub if that is away.
func Await(ctx context.Context, subscription string) error {
	client, err := connect(ctx, subscription)
	if err != nil {
		return err
	}
	defer client.Close()
	return notice.Retry(ctx, "reach Pub/Sub", func() error { return probe(ctx, client, subscription) })
}
