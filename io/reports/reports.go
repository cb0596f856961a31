// Package reports carries the steps' reports to the program that launched the job.
package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tallyline/schemas/tally"
)

const extension = ".json"

// Save stores a report under its ID, in place of any that an earlier attempt left.
func Save(dir string, report *tally.Report) error {
	file, err := os.CreateTemp(dir, "*.tmp")
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(report), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, report.ID+extension))
	}
	if err != nil {
		return fmt.Errorf("saving a report: %w", err)
	}
	return nil
}

// Collect adds the reports in dir to total, and removes them.
func Collect(dir string, total *tally.Report) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), extension) {
			continue
		}
		path, report := filepath.Join(dir, entry.Name()), tally.NewReport("")
		text, err := os.ReadFile(path)
		if err == nil {
			err = errors.Join(json.Unmarshal(text, report), os.Remove(path))
		}
		if err != nil {
			return fmt.Errorf("reading the report %s: %w", path, err)
		}
		total.Merge(report)
	}
	return nil
}
