package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tallyline/pipelines/sample"
)

func newDemo() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on generated events",
		Long: `Demo makes up an hour of events, some of them repeated, late or unreadable. It streams them, backfills
them and reconciles the two, in a folder that you can then query.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, dir) },
	}
	cmd.Flags().StringVar(&dir, "dir", "tallyline-demo", "the `FOLDER` to work in; an earlier demo's is replaced")
	return cmd
}

func runDemo(cmd *cobra.Command, dir string) error {
	if err := prepareDemo(dir); err != nil {
		return err
	}
	events, house := filepath.Join(dir, "events.jsonl"), "--warehouse="+filepath.Join(dir, "warehouse")
	var lines strings.Builder
	for _, delivery := range sample.Traffic(1, 20_000, time.Now().UTC().Truncate(24*time.Hour).Add(-15*time.Hour), time.Hour) {
		lines.WriteString(delivery.Record + "\n")
	}
	if err := os.WriteFile(events, []byte(lines.String()), 0o666); err != nil {
		return err
	}
	config := "--config=" + filepath.Join(dir, "tallyline.yaml")
	for _, args := range [][]string{
		{"stream", config, house, "--replay=" + events},
		{"backfill", config, house, "--input=" + events},
		{"reconcile", config, house},
		{"query", house, "SELECT meter, tenant_id, period, sum(value) AS value FROM usage_daily GROUP BY ALL ORDER BY ALL"},
	} {
		if err := demonstrate(cmd, args); err != nil {
			return err
		}
	}
	w := cmd.OutOrStdout()
	say(w, "Look next at:")
	for _, view := range []string{"divergence", "late_events", "rejects"} {
		say(w, "  %s", commandLine("query", house, "SELECT * FROM "+view+" LIMIT 10"))
	}
	say(w, "Then meter your own files:")
	say(w, "  tallyline init FILE > tallyline.yaml && tallyline backfill --input FILE")
	return nil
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
		if strings.ContainsAny(arg, " '\"$`\\*?;&|<>()#~!") {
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
	return errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(marker, nil, 0o666), os.RemoveAll(filepath.Join(dir, "warehouse")),
		os.WriteFile(filepath.Join(dir, "tallyline.yaml"), []byte(sample.Config), 0o666))
}
