package pubsub

import (
	"context"
	"errors"
	"time"

	gcp "cloud.google.com/go/pubsub/v2"
)

// Publisher sends messages to a topic, in batches. It is not safe for concurrent use.
type Publisher struct {
	client    *gcp.Client
	publisher *gcp.Publisher
	topic     string
	pending   []*gcp.PublishResult
}

// mostPending bounds the memory of a publisher that is faster than Pub/Sub.
const mostPending = 20_000

// NewPublisher returns a publisher to a topic.
func NewPublisher(ctx context.Context, topic string) (*Publisher, error) {
	client, err := connect(ctx, topic)
	if err != nil {
		return nil, err
	}
	p := &Publisher{client: client, publisher: client.Publisher(topic), topic: topic}
	settings := &p.publisher.PublishSettings
	settings.CountThreshold = 1000
	settings.DelayThreshold = 20 * time.Millisecond
	settings.NumGoroutines = 4
	settings.FlowControlSettings = gcp.FlowControlSettings{
		MaxOutstandingBytes:   64 << 20,
		LimitExceededBehavior: gcp.FlowControlBlock,
	}
	return p, nil
}

// Publish queues a message, and keeps its data. The error may be an earlier message's.
func (p *Publisher) Publish(ctx context.Context, data []byte, attributes map[string]string) error {
	p.pending = append(p.pending, p.publisher.Publish(ctx, &gcp.Message{Data: data, Attributes: attributes}))
	return p.confirm(ctx, mostPending)
}

// Flush returns when Pub/Sub has all messages.
func (p *Publisher) Flush(ctx context.Context) error { return p.confirm(ctx, 0) }

// confirm waits for the oldest messages, until only allBut are pending.
func (p *Publisher) confirm(ctx context.Context, allBut int) error {
	for ; len(p.pending) > allBut; p.pending = p.pending[1:] {
		if _, err := p.pending[0].Get(ctx); err != nil {
			return explain(p.topic, err)
		}
	}
	return nil
}

// Close flushes the publisher and ends it.
func (p *Publisher) Close(ctx context.Context) error {
	err := p.Flush(ctx)
	if err == nil {
		p.publisher.Stop()
	}
	return errors.Join(err, p.client.Close())
}
