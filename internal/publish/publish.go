// Package publish sends the records of files to a topic, as they are.
package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/time/rate"

	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
)

// messageBytes is the size at which a message is sent, however few records it has.
const messageBytes = 1 << 20

// Options say where and how fast records are sent.
type Options struct {
	Topic      string
	PerSecond  float64 // the most records; zero for no limit
	PerMessage int
	Hints      files.Hints
}

// Sent counts what was published.
type Sent struct{ Records, Messages int }

// Files returns once the topic has all records of the files.
func Files(ctx context.Context, inputs []files.File, o Options) (Sent, error) {
	publisher, err := pubsub.NewPublisher(ctx, o.Topic)
	if err != nil {
		return Sent{}, err
	}
	s := &sender{options: o, publisher: publisher, pace: rate.NewLimiter(rate.Inf, 0)}
	if o.PerSecond > 0 {
		burst := max(o.PerMessage, int(o.PerSecond/50))
		s.pace = rate.NewLimiter(rate.Limit(o.PerSecond), burst)
	}
	err = s.sendAll(ctx, inputs)
	return s.sent, errors.Join(err, publisher.Close(ctx))
}

type sender struct {
	options   Options
	publisher *pubsub.Publisher
	pace      *rate.Limiter
	sent      Sent

	data    []byte // of the next message
	records int    // in data
}

func (s *sender) sendAll(ctx context.Context, inputs []files.File) error {
	for _, input := range inputs {
		err := files.Head(input.Path, s.options.Hints, func(_ string, chunk *files.Chunk) (more bool, err error) {
			return true, s.sendChunk(ctx, input.Path, chunk)
		})
		if err != nil {
			return err
		}
	}
	return s.flush(ctx, nil)
}

func (s *sender) sendChunk(ctx context.Context, path string, chunk *files.Chunk) error {
	return chunk.Each(func(record *files.Record) error {
		if record.Fault != nil {
			return fmt.Errorf("%s, %s: %w; the records before it may have been sent",
				path, record.Position(), record.Fault)
		}
		if record.Message != nil && record.Message.IsCloudEvent() {
			return s.sendAlone(ctx, record)
		}
		if s.records > 0 {
			s.data = append(s.data, '\n')
		}
		s.data = record.AppendJSON(s.data, chunk.Layout)
		s.records++
		if s.records < s.options.PerMessage && len(s.data) < messageBytes {
			return nil
		}
		return s.flush(ctx, nil)
	})
}

// sendAlone gives a CloudEvent in binary mode a message of its own, since the attributes are its envelope.
func (s *sender) sendAlone(ctx context.Context, record *files.Record) error {
	if err := s.flush(ctx, nil); err != nil {
		return err
	}
	s.data, s.records = bytes.Clone(record.Raw), 1
	return s.flush(ctx, record.Message.Attributes)
}

func (s *sender) flush(ctx context.Context, attributes map[string]string) error {
	if s.records == 0 {
		return nil
	}
	if err := s.pace.WaitN(ctx, s.records); err != nil {
		return err
	}
	if err := s.publisher.Publish(ctx, s.data, attributes); err != nil {
		return err
	}
	s.sent.Records += s.records
	s.sent.Messages++
	s.data, s.records = nil, 0 // the publisher keeps the data
	return nil
}
