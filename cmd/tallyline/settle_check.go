package main

import (
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"tallyline/internal/settle"
	"tallyline/schemas/config"
)

// hasSettlement reports whether a config has that key, even if empty.
func hasSettlement(path string) bool {
	var keys map[string]yaml.Node
	text, err := os.ReadFile(path)
	if err != nil || yaml.Unmarshal(text, &keys) != nil {
		return false
	}
	_, found := keys["settlement"]
	return found
}

// checkDocuments shows how settle reads the first records of a file.
func checkDocuments(w io.Writer, c *config.Config, path string) error {
	preview, err := settle.PreviewFile(c, path, checkedRecords, shownRecords)
	if preview.Format != "" {
		say(w, "%s: %s%s", path, preview.Format, describeLayout(preview.Layout))
	}
	for _, example := range preview.Examples {
		say(w, "  %s", example)
	}
	if err != nil {
		return err
	}
	return judgeHead(w, path, preview.Read, preview.Rejected)
}
