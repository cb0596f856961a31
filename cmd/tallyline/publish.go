package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/publish"
	"tallyline/io/files"
	"tallyline/io/ingest/pubsub"
	"tallyline/schemas/config"
	"tallyline/transforms/decode"
)

type publishFlags struct {
	options publish.Options
	config  string
}

func newPublish() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish --topic NAME FILE...",
		Short: "Send events to Pub/Sub",
		Long: `Publish sends the records of files to a topic, as they are. A row of a table becomes a JSON object
with a key for each column; if there is a config, headers and numbers are read as in a backfill.

An event's arrival is then its publish time, so old events are late.`,
		Example: `  tallyline publish --topic projects/P/topics/usage --rate 1000 events.jsonl`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Topic, "topic", "", "the topic's `NAME`, as projects/P/topics/T")
	flags.Float64Var(&f.options.PerSecond, "rate", 0, "the most `RECORDS` to send each second (default no limit)")
	flags.IntVar(&f.options.PerMessage, "batch", 1, "the `RECORDS` to put in each message, as JSON Lines")
	addConfigFlag(cmd, &f.config)
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	return cmd
}

func (f *publishFlags) run(cmd *cobra.Command, args []string) error {
	o := f.options
	if valid := o.PerSecond >= 0 && o.PerMessage > 0; !valid { // a rate of NaN is not valid either
		return wrongCall("--rate cannot be negative, and --batch is at least 1")
	}
	if !pubsub.ValidName(o.Topic, "topics") {
		return wrongCall("--topic %q is not of the form projects/P/topics/T", o.Topic)
	}
	inputs, err := files.Match(args)
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.config); err == nil || cmd.Flags().Changed("config") {
		c, err := config.Load(f.config)
		if err != nil {
			return err
		}
		o.Hints = decode.NewDecoder(c, time.Now()).Hints()
	}
	sent, err := publish.Files(cmd.Context(), inputs, o)
	if err != nil {
		return err
	}
	say(cmd.OutOrStdout(), "Published %s in %s to %s.",
		counted(sent.Records, "record"), counted(sent.Messages, "message"), o.Topic)
	return nil
}
