package main

import (
	"io"
	"os"
	"time"

	"go.yaml.in/yaml/v3"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/transforms/clear/intake"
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
	reader := intake.NewReader(c.Settlement.WithDefaults(), c.Timezone, c.Input.CSV)
	head := &documentHead{w: w}
	err := files.Head(path, reader.Hints(path), func(format string, chunk *files.Chunk) (more bool, err error) {
		if head.read == 0 {
			say(w, "%s: %s%s", path, format, describeLayout(chunk.Layout))
		}
		err = reader.Read(chunk, time.Now().UnixMicro(), head)
		return head.read < checkedRecords, err
	})
	if err != nil {
		return err
	}
	reader.Tombstones.Flush(func(string) intake.Receiver { return head })
	return judgeHead(w, path, head.read, head.rejected)
}

// documentHead counts records, and shows the first of each outcome.
type documentHead struct {
	w                                 io.Writer
	read, accepted, skipped, rejected int
}

func (h *documentHead) note(count *int, text string) {
	h.read++
	*count++
	if *count <= shownRecords {
		say(h.w, "  %s", text)
	}
}

func (h *documentHead) Accept(v *document.Version) { h.note(&h.accepted, v.Name()+": "+v.String()) }

func (h *documentHead) Skip(what string) { h.note(&h.skipped, "skipped: "+what) }

func (h *documentHead) Reject(record *files.Record, fault error) {
	h.note(&h.rejected, record.Position()+": rejected: "+fault.Error())
}
