package main

import (
	"strings"

	"github.com/spf13/cobra"

	"tallyline/internal/explain"
)

func newCorrect() *cobra.Command {
	var (
		correction      = explain.Correction{Set: map[string]string{}}
		configPath, dir string
		changes, inputs []string
	)
	cmd := &cobra.Command{
		Use:   "correct (--void | --amend --set NAME=VALUE...) --key K --reason TEXT --archive DIR",
		Short: "Write a correction of one event into the archive",
		Long: `Correct finds the event with a key, and writes a record that voids it, or replaces it with a changed
copy, into the folder corrections of the archive. The next backfill applies it to final numbers.`,
		Example: `  tallyline correct --archive archive --void --key evt_1 --reason 'test traffic'
  tallyline correct --archive archive --amend --key evt_2 --set quantity=12.5 --reason 'wrong unit'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, change := range changes {
				name, value, ok := strings.Cut(change, "=")
				if !ok {
					return wrongCall("--set %q is not of the form NAME=VALUE", change)
				}
				correction.Set[name] = value
			}
			anyEmpty := correction.Key == "" || dir == "" || strings.TrimSpace(correction.Reason) == ""
			if anyEmpty || correction.Void == (len(changes) > 0) {
				return wrongCall("--key, --reason and --archive cannot be empty, and --set goes with --amend only")
			}
			c, err := loadConfig(configPath)
			if err != nil {
				return err
			}
			written, err := explain.Correct(cmd.Context(), c, correction, dir, inputs)
			if err != nil {
				return err
			}
			say(cmd.OutOrStdout(), "Wrote %s, which the next backfill applies:", written.Path)
			say(cmd.OutOrStdout(), "%s", strings.TrimSpace(string(written.Record)))
			for _, name := range written.Idle {
				say(cmd.ErrOrStderr(),
					"--set %s changes no number: each meter reads the event the same without it.", name)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&correction.Void, "void", false, "remove the event")
	flags.Bool("amend", false, "replace the event with a changed copy")
	flags.StringArrayVar(&changes, "set", nil,
		"a change, as `NAME=VALUE`, such as dimensions.region=eu; the flag can repeat")
	flags.StringVar(&correction.Key, "key", "", "the event's `KEY` or id")
	flags.StringVar(&correction.Tenant, "tenant", "", "its `TENANT`, if several events have the key")
	flags.StringVar(&correction.EventType, "type", "", "its event `TYPE`, if several events have the key")
	flags.StringVar(&correction.Reason, "reason", "", "why, for the record, as `TEXT`")
	flags.StringVar(&dir, "archive", "",
		"the archive, or other `FOLDER` of events, to search and to write into")
	flags.StringArrayVar(&inputs, "input", nil, "another `PATH` to search")
	addConfigFlag(cmd, &configPath)
	cmd.MarkFlagsOneRequired("void", "amend")
	cmd.MarkFlagsMutuallyExclusive("void", "amend")
	for _, name := range []string{"key", "reason", "archive"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}
