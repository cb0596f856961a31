package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/wire"
	"tallyline/transforms/decode"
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
			w, check := cmd.OutOrStdout(), checkFile
			if len(c.Meters) == 0 {
				check = checkDocuments
				say(w, "%s is valid for settle alone: no meters, %s, billing days in %s.", path, counted(len(c.Settlement.Tables), "table"), c.Timezone)
			} else {
				say(w, "%s is valid: %s, windows of %s, billing days in %s.", path, counted(len(c.Meters), "meter"), c.Window, c.Timezone)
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
	decoder := decode.NewDecoder(c, time.Now())
	var read, rejected int
	var ordinals decode.Ordinals
	err := files.Head(path, decoder.Hints(), func(format string, chunk *files.Chunk) (more bool, err error) {
		if read == 0 {
			say(w, "%s: %s%s", path, format, describeLayout(chunk.Layout))
		}
		err = decoder.Each(chunk, &ordinals, func(record *files.Record, fault *decode.Fault) error {
			read++
			if fault != nil {
				rejected++
				if rejected <= shownRecords {
					say(w, "  %s: rejected: %s", record.Position(), fault)
				}
			} else if read-rejected <= shownRecords {
				describeEvent(w, c, decoder, record.Position())
			}
			return nil
		})
		return read < checkedRecords, err
	})
	if err != nil {
		return err
	}
	return judgeHead(w, path, read, rejected)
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

func describeEvent(w io.Writer, c *config.Config, d *decode.Decoder, position string) {
	e := &d.Event
	identity, parts := d.Identity()
	if len(parts) > 0 {
		identity += fmt.Sprintf(" %q", parts)
	}
	kind := [...]string{event.Original: "", event.Amend: "amend of ", event.Void: "void of "}[e.Kind]
	say(w, "  %s: %s%s for %s at %s, identity %s", position, kind, d.EventType(), e.Tenant, instant.Format(e.Occurred), identity)
	if len(e.Readings) == 0 && e.Kind != event.Void {
		say(w, "      no meter takes it")
	}
	for reading := range e.EachReading {
		say(w, "      %s: %s", c.Meters[reading.Meter].Slug, describeReading(&c.Meters[reading.Meter], reading))
	}
}

// spellReading spells a measured value.
func spellReading(m *config.Meter, reading event.Reading) string {
	if m.Aggregation.Numeric() {
		return decimal.FromBytes(reading.Value).String()
	}
	return cmp.Or(string(reading.Value), "1")
}

func describeReading(m *config.Meter, reading event.Reading) string {
	if reading.Outcome == event.Absent {
		return "skipped, as it has no value"
	}
	if reading.Outcome == event.Unreadable {
		return "rejected: " + string(reading.Value)
	}
	unit, rest := wire.CutBytes(reading.Group)
	text := strings.TrimSpace(spellReading(m, reading) + " " + string(unit))
	for _, name := range m.Dimensions() {
		var value []byte
		value, rest = wire.CutBytes(rest)
		text += ", " + name + " = " + cmp.Or(string(value), "null")
	}
	return text
}
