package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/internal/explain"
	"tallyline/io/files"
	"tallyline/schemas/config"
)

func newCheck() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Validate a config, and show how it reads the first records of files",
		Long: `Check validates the config. For each file it shows how the first records are read and metered, and
fails if the file is unreadable or most of those records are rejected. It writes nothing.`,
		Example: `  tallyline check events.csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := loadConfig(path)
			if err != nil && hasSettlement(path) {
				c, err = config.WithoutMeters(err)
			}
			if err != nil {
				return err
			}
			w := cmd.OutOrStdout()
			check := checkFile
			if len(c.Meters) == 0 {
				check = checkDocuments
				say(w, "%s is valid for settle alone: no meters, %s, billing days in %s.",
					path, counted(len(c.Settlement.Tables), "table"), c.Timezone)
			} else {
				say(w, "%s is valid: %s, windows of %s, billing days in %s.",
					path, counted(len(c.Meters), "meter"), c.Window, c.Timezone)
			}
			if unused := c.Unused(); len(unused) > 0 {
				say(w, "No command acts on: %s.", strings.Join(unused, ", "))
			}
			inputs, err := files.Match(args)
			for _, input := range inputs {
				say(w, "")
				err = errors.Join(err, check(w, c, input.Path))
			}
			return err
		},
	}
	addConfigFlag(cmd, &path)
	return cmd
}

const (
	checkedRecords = 1000
	shownRecords   = 3
)

func checkFile(w io.Writer, c *config.Config, path string) error {
	head, err := explain.ReadHead(c, path, checkedRecords, shownRecords)
	if head.Format != "" {
		say(w, "%s: %s%s", path, head.Format, describeLayout(head.Layout))
	}
	for _, example := range head.Examples {
		say(w, "  %s: %s", example.Position, example.Text)
		for _, reading := range example.Readings {
			say(w, "      %s", reading)
		}
	}
	if err != nil {
		return err
	}
	return judgeHead(w, path, head.Read, head.Rejected)
}

func judgeHead(w io.Writer, path string, read, rejected int) error {
	say(w, "  Of the first %s, %d cannot be read.", counted(read, "record"), rejected)
	if 2*rejected > read {
		return fmt.Errorf("%s: most of the first records are rejected", path)
	}
	return nil
}

func describeLayout(l *files.Layout) string {
	if l == nil {
		return ""
	}
	text := fmt.Sprintf(", cells split at %q, header on line %d", l.Delimiter, l.HeaderLine)
	if l.Decimal == ',' {
		text += ", decimal commas"
	}
	return text
}
