package tables

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// NextRun returns the row of a new run, with the next revision of its kind and an id that holds both.
// The caller has the lock of that kind.
func (l *Catalog) NextRun(kind string, startedAt Micros) Run {
	revision := int64(1)
	for _, earlier := range l.Runs {
		if earlier.Kind == kind {
			revision = max(revision, earlier.Revision+1)
		}
	}
	id := fmt.Sprintf("%s-%06d-%s", kind, revision, strings.ToLower(rand.Text()[:4]))
	return Run{RunID: id, Kind: kind, Revision: revision, StartedAt: startedAt}
}

var runIDPattern = regexp.MustCompile(`^([a-z]+)-(\d{6,})-`)

// ParseRunID returns the kind and the revision in an id that NextRun made. For any other text the
// kind is empty.
func ParseRunID(id string) (kind string, revision int64) {
	parts := runIDPattern.FindStringSubmatch(id)
	if parts == nil {
		return "", 0
	}
	revision, err := strconv.ParseInt(parts[2], 10, 64)
	if err != nil {
		return "", 0
	}
	return parts[1], revision
}
