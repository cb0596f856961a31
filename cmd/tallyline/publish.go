package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
	"tallyline/schemas/config"
	"tallyline/transforms/decode"
)

func newPublish() *cobra.Command {
	var (
		topic, path string
		perSecond   float64
		s           sender
	)
	cmd := &cobra.Command{
		Use:   "publish --topic NAME FILE...",
		Short: "Send events to Pub/Sub",
		Long: `Publish sends the records of files to a topic, as they are. A row of a table becomes a JSON object
with a key for each column; if there is a config, headers and numbers are read as in a backfill.

An event's arrival is then its publish time, so old events are late.`,
		Example: `  tallyline publish --topic projects/P/topics/usage --rate 1000 events.jsonl`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if valid := perSecond >= 0 && s.perMessage > 0; !valid {
				return wrongCall("--rate cannot be negative, and --batch is at least 1")
			}
			if !pubsub.ValidName(topic, "topics") {
				return wrongCall("--topic %q is not of the form projects/P/topics/T", topic)
			}
			inputs, err := files.Match(args)
			if err != nil {
				return err
			}
			if _, err := os.Stat(path); err == nil || cmd.Flags().Changed("config") {
				c, err := config.Load(path)
				if err != nil {
					return err
				}
				s.hints = decode.NewDecoder(c, time.Now()).Hints()
			}
			s.pace = rate.NewLimiter(rate.Inf, 0)
			if perSecond > 0 {
				s.pace = rate.NewLimiter(rate.Limit(perSecond), max(s.perMessage, int(perSecond/50)))
			}
			if s.publisher, err = pubsub.NewPublisher(cmd.Context(), topic); err != nil {
				return err
			}
			if err = errors.Join(s.sendAll(cmd.Context(), inputs), s.publisher.Close(cmd.Context())); err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "Published %s in %s to %s.", counted(s.records, "record"), counted(s.messages, "message"), topic)
			return nil
		},
	}
	cmd.Flags().StringVar(&topic, "topic", "", "the topic's `NAME`, as projects/P/topics/T")
	cmd.Flags().Float64Var(&perSecond, "rate", 0, "the most `RECORDS` to send each second (default no limit)")
	cmd.Flags().IntVar(&s.perMessage, "batch", 1, "the `RECORDS` to put in each message, as JSON Lines")
	addConfigFlag(cmd, &path)
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	return cmd
}

type sender struct {
	publisher  *pubsub.Publisher
	pace       *rate.Limiter
	perMessage int
	hints      files.Hints

	data                       []byte
	pending, records, messages int
}

func (s *sender) sendAll(ctx context.Context, inputs []files.File) error {
	for _, input := range inputs {
		err := files.Head(input.Path, s.hints, func(_ string, chunk *files.Chunk) (bool, error) {
			return true, chunk.Each(func(record *files.Record) error {
				if record.Fault != nil {
					return fmt.Errorf("%s, %s: %w; the records before it may have been sent", input.Path, record.Position(), record.Fault)
				}
				return s.add(ctx, record, chunk.Layout)
			})
		})
		if err != nil {
			return err
		}
	}
	return s.flush(ctx, nil)
}

func (s *sender) add(ctx context.Context, record *files.Record, layout *files.Layout) error {
	const messageBytes = 1 << 20
	if record.Message != nil && record.Message.IsCloudEvent() {
		err := s.flush(ctx, nil)
		s.data, s.pending = bytes.Clone(record.Raw), 1
		return errors.Join(err, s.flush(ctx, record.Message.Attributes))
	}
	s.pending++
	if s.pending > 1 {
		s.data = append(s.data, '\n')
	}
	s.data = record.AppendJSON(s.data, layout)
	if s.pending < s.perMessage && len(s.data) < messageBytes {
		return nil
	}
	return s.flush(ctx, nil)
}

func (s *sender) flush(ctx context.Context, attributes map[string]string) error {
	if s.pending == 0 {
		return nil
	}
	err := s.pace.WaitN(ctx, s.pending)
	if err == nil {
		err = s.publisher.Publish(ctx, s.data, attributes)
	}
	s.data, s.pending, s.records, s.messages = nil, 0, s.records+s.pending, s.messages+1
	return err
}
