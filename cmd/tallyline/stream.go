package main

import (
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/io/ingest"
)

type streamFlags struct {
	common  pipelineFlags
	inputs  inputFlags
	options stream.Options
	metrics string
	replace bool
}

func newStream() *cobra.Command {
	var f streamFlags
	cmd := &cobra.Command{
		Use:   "stream (--subscription NAME --archive DIR | --replay PATH...)",
		Short: "Compute fast numbers, from Pub/Sub or from files",
		Long: `Stream runs the pipeline unbounded. Late events go to late_events.

With --subscription it archives each message, acknowledges it, and refreshes open windows within
seconds, until Ctrl-C or SIGTERM. After any stop or crash, starting it again loses and doubles nothing.

With --replay it plays files in order of arrival, at full speed, and publishes when they end.
It refuses to replace fast numbers that came from files that it was not given, or from Pub/Sub.`,
		Example: `  tallyline stream --subscription projects/P/subscriptions/usage --archive archive/
  tallyline stream --replay events/`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Subscription, "subscription", "",
		"the subscription's `NAME`, as projects/P/subscriptions/S")
	flags.StringVar(&f.options.Archive, "archive", "", "the `FOLDER`, local or gs://, that keeps every message")
	flags.DurationVar(&f.options.Delay, "delivery-delay", 5*time.Second,
		"how long a message may take to be delivered; windows close that much later")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at this `ADDRESS`, such as 127.0.0.1:9464")
	flags.BoolVar(&f.replace, "replace", false, "let a replay drop fast numbers that came from other files or Pub/Sub")
	f.inputs.addTo(cmd, "replay")
	f.common.addTo(cmd)
	cmd.MarkFlagsOneRequired("subscription", "replay")
	cmd.MarkFlagsRequiredTogether("subscription", "archive")
	cmd.MarkFlagsMutuallyExclusive("subscription", "replay")
	cmd.MarkFlagsMutuallyExclusive("metrics", "replay")
	cmd.MarkFlagsMutuallyExclusive("subscription", "replace")
	return cmd
}

func (f *streamFlags) run(cmd *cobra.Command, args []string) error {
	f.common.beam.Live = len(f.inputs.paths) == 0
	setup, err := f.common.setup(cmd)
	if err != nil {
		return err
	}
	if f.common.beam.Live {
		return f.live(cmd, args, setup)
	}
	input, err := f.inputs.input(args)
	if err != nil {
		return err
	}
	return f.common.meter(cmd, input, func() (*run.Summary, error) {
		return stream.Replay(cmd.Context(), setup, input, stream.Replace(f.replace))
	})
}

func (f *streamFlags) live(cmd *cobra.Command, args []string, setup run.Setup) error {
	o := f.options
	nameErr := ingest.CheckName(o.Subscription)
	switch {
	case len(args) > 0:
		return wrongCall("--subscription takes no files, such as %s", args[0])
	case nameErr != nil:
		return wrongCall("--subscription %v", nameErr)
	case o.Archive == "":
		return wrongCall("--archive names no folder")
	case o.Delay < 100*time.Millisecond:
		return wrongCall("--delivery-delay is at least 100ms")
	}
	status := newStatusBoard(cmd.ErrOrStderr())
	if f.metrics != "" {
		stop, err := status.serve(f.metrics)
		if err != nil {
			return err
		}
		defer stop()
	}
	o.Watch = status.update
	o.TakesOver = f.common.beam.Dataflow.Update
	o.Detached = f.common.beam.Dataflow.TemplateLocation != ""
	summary, err := stream.Live(cmd.Context(), setup, o)
	status.end()
	return f.common.summarise(cmd, summary, err)
}
