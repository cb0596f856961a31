// Package ingest moves messages from a transport into the archive, and acknowledges them only once
// they are durable there.
//
// To add a transport, write a Receiver in a file of its own and add a line to transports.
package ingest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
)

// Receiver is a transport, as an Archiver sees it.
type Receiver interface {
	// Receive sends what arrives until ctx ends, and then returns nil. It waits out outages, and
	// fails only with a fault that the user has to mend. A send blocks while the archive is slow or
	// away, so it must give up when ctx ends. Nothing is sent after Receive has returned.
	Receive(ctx context.Context, deliveries chan<- Delivery) error
	// Watermark returns the arrival time, in Unix nanoseconds, before which all messages are in the
	// batch or in earlier ones, or zero while that is not known. It is called just before each batch
	// is archived, and every few seconds with an empty one while nothing arrives.
	Watermark(ctx context.Context, now time.Time, batch []files.Message) int64
	// Close waits for acknowledgements that are on their way. It is the last call.
	Close()
}

// Delivery is some messages that came together. The PublishTime of each is its arrival.
type Delivery struct {
	Messages []files.Message
	// Bytes is about how much memory the delivery takes.
	Bytes int
	// Urgent says that a sender is waiting for Done, so the archiver does not wait for more.
	Urgent bool
	// Done is called once for each delivery that was sent, in order: with nil when its messages are
	// durable, or with the reason why they may not be. It must not block.
	Done func(error)
}

// transport is one kind of subscription.
type transport struct {
	form    string // of its names, as the user is told
	matches func(name string) bool
	// await returns once the subscription is known to exist.
	await func(ctx context.Context, name string) error
	// open connects. If resumed, an earlier receiver may have died with messages that it had taken.
	open func(o Options, resumed bool) (Receiver, error)
}

var transports = []transport{
	{form: "projects/P/subscriptions/S", matches: isPubSub, await: pubsub.Await, open: openPubSub},
}

func transportOf(name string) (transport, error) {
	var forms []string
	for _, t := range transports {
		if t.matches(name) {
			return t, nil
		}
		forms = append(forms, t.form)
	}
	return transport{}, fmt.Errorf("%q is not of the form %s", name, strings.Join(forms, " or "))
}

// CheckName fails unless some transport has subscriptions with such a name.
func CheckName(subscription string) error {
	_, err := transportOf(subscription)
	return err
}

// Await returns once the subscription is known to exist. It waits for a service that is away.
func Await(ctx context.Context, subscription string) error {
	t, err := transportOf(subscription)
	if err != nil {
		return err
	}
	return t.await(ctx, subscription)
}
