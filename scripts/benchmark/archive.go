package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/transforms/index"
)

const archiveCommand = "archive"

// workloadDay is the day of all workloads' events.
var workloadDay = time.Date(2026, 3, 12, 0, 0, 0, 0, time.UTC)

// archiveDay has a child add JSON Lines of the workload usage to an archive, as a stream would have,
// some days later and under identities of that day's own.
func (r *rig) archiveDay(ctx context.Context, dir, lines, folder string, days, perMessage int) error {
	_, err := measure(ctx, dir, r.self, archiveCommand, lines, folder, strconv.Itoa(days), strconv.Itoa(perMessage))
	return err
}

func newArchiver() *cobra.Command {
	return &cobra.Command{
		Use:    archiveCommand + " LINES FOLDER DAYS PER_MESSAGE",
		Hidden: true,
		Args:   cobra.ExactArgs(4),
		RunE: func(_ *cobra.Command, args []string) error {
			days, daysErr := strconv.Atoi(args[2])
			perMessage, sizeErr := strconv.Atoi(args[3])
			lines, openErr := os.Open(args[0])
			a, archiveErr := archive.Create(args[1])
			c, configErr := config.Load("tallyline.yaml")
			if err := errors.Join(daysErr, sizeErr, openErr, archiveErr, configErr); err != nil {
				return err
			}
			defer lines.Close()
			if err := appendDay(a, bufio.NewScanner(lines), workloadDay.AddDate(0, 0, days), perMessage); err != nil {
				return err
			}
			sealed, err := a.Seal()
			for i := 0; i < len(sealed) && err == nil; i++ {
				_, err = index.OfSealed(c, a, sealed[i])
			}
			return err
		},
	}
}

func appendDay(a *archive.Archive, lines *bufio.Scanner, day time.Time, perMessage int) error {
	const perSecond, perSegment = 10_000, 50_000
	const key = `"idempotency_key":"`
	oldDate := []byte(workloadDay.Format(time.DateOnly))
	newDate := []byte(day.Format(time.DateOnly))
	head, err := a.Head()
	var messages []files.Message
	for n := 0; err == nil && lines.Scan(); n++ {
		published := day.Add(8*time.Hour + time.Duration(n)*time.Second/perSecond)
		if n%perSegment == 0 {
			head, err = a.Append(head, published.Add(-time.Second).UnixNano(), messages)
			messages = nil
		}
		if n%perMessage == 0 {
			messages = append(messages, files.Message{ID: fmt.Sprint(day.Unix(), n), PublishTime: published})
		}
		line := bytes.Replace(bytes.ReplaceAll(lines.Bytes(), oldDate, newDate), []byte(key),
			[]byte(key+day.Format("0102")), 1)
		last := &messages[len(messages)-1]
		last.Data = append(append(last.Data, line...), '\n')
	}
	if err = errors.Join(err, lines.Err()); err == nil {
		_, err = a.Append(head, day.Add(25*time.Hour).UnixNano(), messages) // when a nightly job runs
	}
	return err
}
