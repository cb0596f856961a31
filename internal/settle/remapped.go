package settle

import (
	"encoding/json"
	"slices"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/clear/mapping"
)

// What to do with leftovers: the documents that a file made under an earlier mapping, and no
// longer makes. They are either the same rows under their old ids, or rows that the path no longer
// holds. Only the user can tell, so by default a run that finds any fails.
const (
	DeleteLeftovers = "delete"
	KeepLeftovers   = "keep"
)

// remapping finds the earlier readings of a run's files that may have given their rows other ids.
type remapping struct {
	reader *mapping.Reader
	// others has the readers of the runs under other settings, or nil where a run did not record them.
	others   map[string]*mapping.Reader
	readings []tables.Source // oldest first
	// found has the sources under which those readings stored their versions.
	found map[document.Source]bool
}

func newRemapping(before *tables.Catalog, terms *ledger.Terms) *remapping {
	digest := terms.Digest()
	m := &remapping{
		reader:   terms.NewReader(),
		others:   map[string]*mapping.Reader{},
		readings: readingsOf(before),
		found:    map[document.Source]bool{},
	}
	for _, earlier := range before.Runs {
		if !isSettled(&earlier) || earlier.ConfigDigest == digest {
			continue
		}
		m.others[earlier.RunID] = nil
		var settings config.Settlement
		if json.Unmarshal([]byte(earlier.Config), &settings) == nil {
			m.others[earlier.RunID] = mapping.NewReader(settings, terms.Zone, terms.CSV)
		}
	}
	return m
}

// differs reports whether a run may have given the rows of a path other ids.
func (m *remapping) differs(runID, path string) bool {
	earlier, isOther := m.others[runID]
	return isOther && (earlier == nil || !m.reader.IdentifiesAlike(earlier, path))
}

// addFile looks at the readings of a path or a content, back to the last that gave today's ids.
// It reports whether one of the same content was by a release that recorded neither settings nor sources.
func (m *remapping) addFile(path, digest string, inArchive bool) (untraced bool) {
	if len(m.others) == 0 {
		return false
	}
	var lastAlike string
	for _, reading := range slices.Backward(m.readings) {
		switch {
		case reading.Path != path && reading.Digest != digest:
		case !m.differs(reading.RunID, reading.Path):
			lastAlike = max(lastAlike, reading.RunID)
		case reading.RunID < lastAlike: // that run has dealt with its leftovers
		case inArchive:
			m.found[document.Message] = true
		default:
			m.found[document.SourceOf(reading.Path)] = true
			untraced = untraced || reading.Digest == digest && m.others[reading.RunID] == nil
		}
	}
	if inArchive {
		m.addStreams(path, lastAlike)
	}
	return untraced
}

// addStreams looks at the change streams after a run. They read the archive too, but record no files.
func (m *remapping) addStreams(path, afterRunID string) {
	for runID := range m.others {
		if strings.HasSuffix(runID, liveSuffix) && runID > afterRunID && m.differs(runID, path) {
			m.found[document.Message] = true
		}
	}
}
