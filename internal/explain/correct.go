package explain

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/transforms/decode"
	"tallyline/transforms/dedup"
)

// CorrectionsFolder is where, within an archive or a folder of events, corrections are written.
const CorrectionsFolder = "corrections"

var correctionName = regexp.MustCompile(`/\d{4}-\d\d-\d\d-\d{6}-\w{8}\.jsonl$`)

// IsCorrection reports whether a file in that folder has a name that Write gives.
func IsCorrection(path string) bool { return correctionName.MatchString(path) }

// Correction voids or amends one event.
type Correction struct {
	Void   bool
	Set    map[string]string // for an amend, new values by dotted name
	Reason string
	// EventType narrows the choice of events, if they share a key.
	EventType string
}

// Written is a correction in its file.
type Written struct {
	Path   string
	Record []byte
	// Idle has the names in Set without which the event would meter the same.
	Idle []string
}

// Write puts the correction of the one event among the deliveries into a new file under dir. It is
// that event's record as it stands, so it has its identity in any format and under any mapping.
func (c *Correction) Write(conf *config.Config, deliveries []Delivery, dir string, now time.Time) (*Written, error) {
	target, latest, err := c.target(deliveries)
	if err != nil {
		return nil, err
	}
	at := max(now.UnixNano(), latest+1) // so that it wins, whatever the clocks say
	record, made, err := c.apply(conf, target, at, now)
	if err == nil {
		err = c.check(made, &target.Event)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	w := &Written{Record: record, Path: blob.Join(dir, CorrectionsFolder, now.UTC().Format("2006-01-02-150405-")+strings.ToLower(rand.Text()[:8])+".jsonl")}
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		others := Correction{Set: maps.Clone(c.Set), Reason: c.Reason}
		delete(others.Set, name)
		if _, e, err := others.apply(conf, target, at, now); err == nil && e.Occurred == made.Occurred && bytes.Equal(e.Readings, made.Readings) {
			w.Idle = append(w.Idle, name)
		}
	}
	return w, blob.At(w.Path).Create(w.Path, blob.Bytes(record))
}

// apply returns the correction's record, and the event that it is read as.
func (c *Correction) apply(conf *config.Config, target *Delivery, correctedAt int64, now time.Time) ([]byte, *event.Event, error) {
	object, err := fastjson.ParseBytes(target.Record)
	if err != nil {
		return nil, nil, err
	}
	d, err := decodeOne(conf, target.Record, now)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		if err := set(conf, object, name, c.Set[name], d); err != nil {
			return nil, nil, err
		}
	}
	kind, at := d.CorrectionProperties()
	object.Set(kind, quoted(map[bool]string{true: "void", false: "amend"}[c.Void]))
	object.Set(at, quoted(instant.Format(correctedAt)))
	if d.IsCloudEvent() { // whose own properties are in its data
		object.Set("reason", quoted(c.Reason))
	} else {
		object.Set("correction_reason", quoted(c.Reason))
	}
	record := append(object.MarshalTo(nil), '\n')
	d, err = decodeOne(conf, record, now)
	return record, &d.Event, err
}

// target returns the delivery that counts, or would but for a void, and the time of the last correction.
func (c *Correction) target(deliveries []Delivery) (target *Delivery, latest int64, err error) {
	var events, counted []string
	seen := map[event.Fingerprint]bool{}
	for i := range deliveries {
		d := &deliveries[i]
		if d.Fault != nil || c.EventType != "" && d.EventType != c.EventType {
			continue
		}
		if !seen[d.Event.Fingerprint] {
			seen[d.Event.Fingerprint], events = true, append(events, fmt.Sprintf("%s of %s", d.EventType, d.Event.Tenant))
		}
		if d.Verdict.Final == dedup.Won {
			counted = append(counted, instant.Format(d.Event.Occurred))
		}
		if d.Event.Kind != event.Original {
			latest = max(latest, d.Event.Arrival)
		}
		if target == nil || d.Verdict.Final == dedup.Won || target.Verdict.Final != dedup.Won && d.Event.Kind == event.Amend || target.Event.Kind == event.Void {
			target = d
		}
	}
	slices.Sort(events)
	if len(events) > 1 {
		err = fmt.Errorf("%d events have that key: %s; choose one with --tenant and --type", len(events), strings.Join(events[:min(len(events), 5)], ", "))
	} else if len(counted) > 1 {
		err = fmt.Errorf("that key counts at %s, which are further apart than dedup.finalHorizon, and a correction would replace them all; "+
			"if you want that, send the correction as an event", strings.Join(counted, " and "))
	} else if target == nil {
		err = errors.New("no readable event has that key; 'tallyline explain --key' also shows rejects")
	}
	return target, latest, err
}

func (c *Correction) check(correction, target *event.Event) error {
	if correction.Fingerprint != target.Fingerprint {
		return errors.New("the correction would have another identity than the event: a part of that cannot be changed, " +
			"and an event whose identity is its whole row cannot be corrected")
	}
	for reading := range correction.EachReading {
		if reading.Outcome == event.Unreadable {
			return errors.New(string(reading.Value))
		}
	}
	return nil
}

// decodeOne reads a record as a backfill will read the correction's file.
func decodeOne(c *config.Config, record []byte, now time.Time) (*decode.Decoder, error) {
	d := decode.NewDecoder(c, now)
	return d, d.Each(files.LineChunk(bytes.TrimSpace(record)), new(decode.Ordinals), func(_ *files.Record, fault *decode.Fault) error {
		if fault != nil {
			return errors.New(fault.String())
		}
		return nil
	})
}
