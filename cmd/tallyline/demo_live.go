package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"tallyline/internal/demo"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
)

// live serves the dashboard of a warehouse with a past, while a stream adds to it.
func (d *demoRun) live(address string) error {
	flags := newServeFlags()
	flags.config = d.path("tallyline.yaml")
	flags.warehouse = d.path("warehouse")
	flags.address = cmp.Or(address, defaultAddress)
	server, err := flags.open()
	if address == "" && errors.Is(err, syscall.EADDRINUSE) {
		flags.address = "127.0.0.1:0"
		server, err = flags.open()
	}
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(d.cmd.Context())
	served := make(chan error, 1)
	go func() { served <- server.run(ctx) }()

	// A stream replaces the windows in which it has events, so it takes over at the start of one.
	handover := time.Now().UTC().Truncate(time.Minute)
	if err = d.makePast(handover); err == nil {
		go d.topic.Flow(ctx, handover)
		fmt.Fprintf(d.cmd.OutOrStdout(), "\nThe dashboard is at %s\nCtrl-C ends it.\n\n", server.url())
		err = demonstrate(d.cmd, d.call("stream", "--subscription="+demo.Subscription, "--archive="+d.path("archive")))
	}
	stop()
	return errors.Join(err, <-served)
}

// makePast gives every page something to show: three closed months, the last with an adjustment, their
// payments, and an hour of fast numbers, most of which are final too.
func (d *demoRun) makePast(now time.Time) error {
	hour := now.Add(-time.Hour)
	month := func(ago int) time.Time {
		return time.Date(hour.Year(), hour.Month()-time.Month(ago), 1, 0, 0, 0, 0, time.UTC)
	}
	// Late events reach back a quarter of an hour, and repeats come a little after.
	first := month(3).Add(time.Hour)
	last := hour.Add(-time.Hour)
	recent := demo.Traffic(4, 3600*demo.Rate, hour, time.Hour)
	err := errors.Join(
		os.WriteFile(d.path("history.jsonl"), demo.File(demo.Traffic(2, 40_000, first, last.Sub(first))), 0o666),
		os.WriteFile(d.path("stragglers.jsonl"),
			demo.File(demo.Traffic(3, 40, month(2).AddDate(0, 0, 20), time.Hour)), 0o666),
		os.WriteFile(d.path("last-hour.jsonl"), demo.File(recent), 0o666),
		os.WriteFile(d.path("voids.jsonl"), demo.Voids(recent, 2000, now), 0o666),
		os.WriteFile(d.path("payments.csv"), demo.Payments(month(0).AddDate(0, 0, -1)), 0o666),
	)
	if err != nil {
		return err
	}
	input := func(name string) string { return "--input=" + d.path(name) }
	backfill := func(to time.Time, inputs ...string) []string {
		return d.call(
			"backfill",
			append(inputs, "--from="+month(3).Format(time.DateOnly), "--to="+to.Format(time.RFC3339))...)
	}
	closing := func(ago int) []string {
		return d.call("close", "--period="+month(ago).Format(calendar.PeriodLayout), "--accept=rejects")
	}
	for _, args := range [][]string{
		backfill(month(1), input("history.jsonl")), closing(3), closing(2),
		d.call("stream", "--replay="+d.path("last-hour.jsonl")),
		backfill(hour.Add(40*time.Minute), input("history.jsonl"), input("stragglers.jsonl"),
			input("last-hour.jsonl"), input("voids.jsonl")),
		d.call("reconcile", "--from="+hour.Format(time.RFC3339), "--to="+hour.Add(40*time.Minute).Format(time.RFC3339)),
		closing(1), d.call("settle", "--statements", input("payments.csv")),
	} {
		say(d.cmd.OutOrStdout(), "$ %s", commandLine(args...))
		var output bytes.Buffer
		exit := execute(d.cmd.Context(), args, &output, &output)
		notice.SendTo(d.cmd.ErrOrStderr())
		if exit != exitDone && exit != exitDivergence {
			return fmt.Errorf("the demo stopped at %s:\n%s", args[0], &output)
		}
	}
	return nil
}
