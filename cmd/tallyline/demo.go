package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dustin/go-humanize"

	"tallyline/internal/backfill"
	"tallyline/internal/demo"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

func newDemo() *cobra.Command {
	var d demoRun
	var live, settlement bool
	var address string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on generated events",
		Long: `Demo makes up an hour of events, some of them repeated, late or unreadable, and publishes them to a
Pub/Sub within this process. It streams them, backfills the archive and reconciles the two, in a
folder that you can then query.

With --live it makes up three closed months and their payments too, streams new events until Ctrl-C,
and serves the dashboard.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if address != "" && !live {
				return wrongCall("--listen is for --live")
			}
			if err := prepareDemo(d.dir); err != nil {
				return err
			}
			if settlement {
				return demonstrateSettlement(cmd, d.dir, d.call)
			}
			if d.topic, err = demo.NewTopic(); err != nil {
				return err
			}
			defer d.topic.Close()
			d.cmd = cmd
			if live {
				return d.live(address)
			}
			return d.run()
		},
	}
	cmd.Flags().StringVar(&d.dir, "dir", "tallyline-demo", "the `FOLDER` to work in; an earlier demo's is replaced")
	cmd.Flags().BoolVar(&live, "live", false, "keep streaming new events, and serve the dashboard")
	cmd.Flags().StringVar(&address, "listen", "",
		"with --live, the dashboard's `ADDRESS` (default "+defaultAddress+", or else a free port)")
	cmd.Flags().BoolVar(&settlement, "settlement", false, "clear shares of fees against invoices and payments instead")
	cmd.MarkFlagsMutuallyExclusive("live", "settlement")
	return cmd
}

type demoRun struct {
	cmd   *cobra.Command
	dir   string
	topic *demo.Topic
}

func (d *demoRun) path(name string) string { return filepath.Join(d.dir, name) }

// call returns a command's arguments, with the demo's warehouse and config.
func (d *demoRun) call(name string, args ...string) []string {
	call := []string{name, "--warehouse=" + d.path("warehouse")}
	if name != "query" {
		call = append(call, "--config="+d.path("tallyline.yaml"))
	}
	return append(call, args...)
}

const oneOfEachCause = "SELECT DISTINCT ON (cause) tenant_id, window_start, fast_value, final_value, cause, " +
	"amounts FROM divergence " +
	"WHERE meter = 'tokens' ORDER BY cause, fast_value DESC"

func (d *demoRun) run() error {
	start := time.Now().UTC().Truncate(24 * time.Hour).Add(-15 * time.Hour)
	d.topic.Backlog(demo.Traffic(1, 20_000, start, time.Hour))
	flags := pipelineFlags{config: d.path("tallyline.yaml"), warehouse: d.path("warehouse"), runner: "prism"}
	setup, err := flags.setup(d.cmd)
	if err != nil {
		return err
	}
	w, ctx := d.cmd.OutOrStdout(), d.cmd.Context()
	say(w, "An hour of made-up events, some repeated, late or unreadable, goes through three commands:")
	fast, err := d.streamUntil(setup, start.Add(2*time.Hour))
	if err != nil {
		return err
	}
	say(w, "  stream     read %s: %s counted, %s duplicate, %s late, %s rejected",
		humanize.Comma(fast.Read), humanize.Comma(fast.Counted), humanize.Comma(fast.Duplicate),
		humanize.Comma(fast.Late), humanize.Comma(fast.Rejected))
	final, err := d.backfillWithLostEvent(setup, start)
	if err != nil {
		return err
	}
	say(w, "  backfill   read %s: %s counted, with the late ones and one that the stream never got",
		humanize.Comma(final.Read), humanize.Comma(final.Counted))
	found, err := reconcile.Run(ctx, setup, calendar.Span{})
	if err != nil {
		return err
	}
	say(w, "  reconcile  compared %s rows: %s late, %s unexplained", humanize.Comma(found.Compared),
		humanize.Comma(found.Causes["late"]), humanize.Comma(found.Causes[tables.CauseUnexplained]))
	say(w, "")
	if execute(ctx, d.call("query", oneOfEachCause), w, d.cmd.ErrOrStderr()) != exitDone {
		return errors.New("the demo stopped at query")
	}
	say(w, "")
	say(w, "Late events explain their rows exactly. Nothing explains the lost one, so it raises an alarm.")
	say(w, "Look next at:")
	for _, args := range [][]string{
		d.call("serve"), d.call("explain", "--key=lost"), d.call("reconcile"), {"demo", "--live"},
		{"demo", "--settlement"},
	} {
		say(w, "  %s", commandLine(args...))
	}
	say(w, "Then meter your own files:")
	say(w, "  tallyline init FILE > tallyline.yaml && tallyline backfill --input FILE")
	return nil
}

// streamUntil stops the stream, as Ctrl-C would, once its watermark has passed a time.
func (d *demoRun) streamUntil(setup run.Setup, end time.Time) (*run.Summary, error) {
	ctx, stop := context.WithCancel(d.cmd.Context())
	defer stop()
	return stream.Live(ctx, setup, stream.Options{
		Subscription: demo.Subscription, Archive: d.path("archive"), Delay: 400 * time.Millisecond,
		Watch: func(s stream.Status) {
			if s.Mark.After(end) && d.topic.Drained() {
				stop()
			}
		},
	})
}

func (d *demoRun) backfillWithLostEvent(setup run.Setup, start time.Time) (*run.Summary, error) {
	lost := fmt.Sprintf(
		`{"event_id":"lost","tenant_id":"initech","event_type":"llm.tokens.consumed","quantity":777,`+
			`"unit":"token","occurred_at":%q}`,
		start.Add(30*time.Minute).Format(time.RFC3339),
	)
	if err := os.WriteFile(d.path("lost.jsonl"), []byte(lost+"\n"), 0o666); err != nil {
		return nil, err
	}
	in, err := run.OpenInput([]string{d.path("archive"), d.path("lost.jsonl")}, 1)
	if err != nil {
		return nil, err
	}
	return backfill.Run(d.cmd.Context(), setup,
		backfill.Options{Input: in, Range: setup.Config.Calendar().Span(calendar.DayOf(start))})
}

// demonstrate shows a command as a user would type it, and runs it.
func demonstrate(cmd *cobra.Command, args []string) error {
	say(cmd.OutOrStdout(), "$ %s", commandLine(args...))
	if execute(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr()) != exitDone {
		return fmt.Errorf("the demo stopped at %s", args[0])
	}
	say(cmd.OutOrStdout(), "")
	return nil
}

func commandLine(args ...string) string {
	line := "tallyline"
	for _, arg := range args {
		if strings.Contains(arg, "'") && !strings.ContainsAny(arg, "\"$`\\!") {
			arg = `"` + arg + `"`
		} else if strings.ContainsAny(arg, " '\"$`\\*?;&|<>()#~!") {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		line += " " + arg
	}
	return line
}

// prepareDemo removes only what an earlier demo made.
func prepareDemo(dir string) error {
	marker := filepath.Join(dir, ".tallyline-demo")
	entries, _ := os.ReadDir(dir) // any fault shows when the folder is made
	if _, err := os.Stat(marker); len(entries) > 0 && errors.Is(err, fs.ErrNotExist) {
		return wrongCall("%s holds files that are not a demo's; give --dir an empty or new folder", dir)
	}
	return errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(marker, nil, 0o666),
		os.RemoveAll(filepath.Join(dir, "warehouse")), os.RemoveAll(filepath.Join(dir, "archive")),
		os.WriteFile(filepath.Join(dir, "tallyline.yaml"), []byte(demo.Config), 0o666))
}
