package explain

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/transforms/decode"
)

// CorrectionsFolder is where, within an archive or a folder of events, corrections are written.
const CorrectionsFolder = "corrections"

var correctionName = regexp.MustCompile(`/\d{4}-\d\d-\d\d-\d{6}-\w{8}\.jsonl$`)

// IsCorrection reports whether a file in that folder has a name that Correct gives.
func IsCorrection(path string) bool { return correctionName.MatchString(path) }

// Correction voids or amends one event.
type Correction struct {
	// Key selects the event. Tenant and EventType narrow the choice, if several share the key.
	Key, Tenant, EventType string

	Void   bool
	Set    map[string]string // for an amend, new values by dotted name
	Reason string
}

// Written is a correction in its file.
type Written struct {
	Path   string
	Record []byte
	// Idle has the names in Set without which the event would meter the same.
	Idle []string
}

// Correct finds the event in dir and the other paths, and writes its correction into a new file
// under dir. That is the event's own record, changed, so it has the event's identity in any format
// and under any mapping.
func Correct(ctx context.Context, conf *config.Config, c Correction, dir string, others []string) (*Written, error) {
	evidence := Evidence{Paths: append(slices.Clip(others), dir)}
	answer, err := Ask(ctx, conf, evidence, Question{Key: c.Key, Tenant: c.Tenant})
	if err != nil {
		return nil, err
	}
	deliveries := slices.DeleteFunc(answer.Deliveries, func(d Delivery) bool {
		return d.fault != nil || c.EventType != "" && d.EventType != c.EventType
	})
	if err := requireOneEvent(deliveries); err != nil {
		return nil, err
	}

	now := time.Now()
	d := draft{Correction: c, config: conf, target: targetAmong(deliveries), now: now}
	d.correctedAt = max(now.UnixNano(), lastCorrectedAt(deliveries)+1) // it wins, whatever the clocks say
	record, made, err := d.apply()
	if err == nil {
		err = d.check(made)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was written: %w", err)
	}

	name := now.UTC().Format("2006-01-02-150405-") + strings.ToLower(rand.Text()[:8]) + ".jsonl"
	path := blob.Join(dir, CorrectionsFolder, name)
	if err := blob.At(path).Create(path, blob.Bytes(record)); err != nil {
		return nil, err
	}
	if err := archive.ListCorrection(path); err != nil {
		return nil, fmt.Errorf("wrote %s, but cannot add it to the archive's manifest: %w", path, err)
	}
	return &Written{Path: path, Record: record, Idle: d.idleNames(made)}, nil
}

// requireOneEvent refuses deliveries that are of no event, or of several.
func requireOneEvent(deliveries []Delivery) error {
	events := map[event.Fingerprint]string{}
	var countedAt []string
	for _, d := range deliveries {
		events[d.Event.Fingerprint] = fmt.Sprintf("%s of %s", d.EventType, d.Event.Tenant)
		if d.wins() {
			countedAt = append(countedAt, instant.Format(d.Event.Occurred))
		}
	}
	switch {
	case len(events) == 0:
		return errors.New("no readable event has that key; 'tallyline explain --key' also shows rejects")
	case len(events) > 1:
		shown := slices.Sorted(maps.Values(events))[:min(len(events), 5)]
		return fmt.Errorf("%d events have that key: %s; choose one with --tenant and --type",
			len(events), strings.Join(shown, ", "))
	case len(countedAt) > 1:
		return fmt.Errorf("that key counts at %s, which are further apart than dedup.finalHorizon, "+
			"and a correction would replace them all; if you want that, send the correction as an event",
			strings.Join(countedAt, " and "))
	}
	return nil
}

// targetAmong returns the delivery that counts, or that would but for a void.
func targetAmong(deliveries []Delivery) Delivery {
	target := deliveries[0]
	for _, d := range deliveries[1:] {
		laterAmend := !target.wins() && d.Event.Kind == event.Amend
		if d.wins() || laterAmend || target.Event.Kind == event.Void {
			target = d
		}
	}
	return target
}

func lastCorrectedAt(deliveries []Delivery) (last int64) {
	for _, d := range deliveries {
		if d.Event.Kind != event.Original {
			last = max(last, d.Event.Arrival)
		}
	}
	return last
}

// draft is a correction whose target has been found.
type draft struct {
	Correction
	config      *config.Config
	target      Delivery
	correctedAt int64
	now         time.Time
}

// apply returns the correction's record, and the event that it is read as.
func (d draft) apply() ([]byte, *event.Event, error) {
	object, err := fastjson.ParseBytes(d.target.record)
	if err != nil {
		return nil, nil, err
	}
	decoder, err := d.decode(d.target.record)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(d.Set)) {
		if err := set(d.config, object, name, d.Set[name], decoder); err != nil {
			return nil, nil, err
		}
	}

	kind := "amend"
	if d.Void {
		kind = "void"
	}
	reasonName := "correction_reason"
	if decoder.IsCloudEvent() { // whose own properties are in its data
		reasonName = "reason"
	}
	kindName, timeName := decoder.CorrectionProperties()
	object.Set(kindName, quoted(kind))
	object.Set(timeName, quoted(instant.Format(d.correctedAt)))
	object.Set(reasonName, quoted(d.Reason))

	record := append(object.MarshalTo(nil), '\n')
	decoder, err = d.decode(record)
	return record, &decoder.Event, err
}

// check refuses a correction that would not do what it says.
func (d draft) check(made *event.Event) error {
	if made.Fingerprint != d.target.Event.Fingerprint {
		return errors.New("the correction would have another identity than the event: " +
			"a part of that cannot be changed, and an event whose identity is its whole row cannot be corrected")
	}
	for reading := range made.EachReading {
		if reading.Outcome == event.Unreadable {
			return errors.New(string(reading.Value))
		}
	}
	return nil
}

// idleNames returns Written.Idle, given the event that the whole correction makes.
func (d draft) idleNames(made *event.Event) (idle []string) {
	for _, name := range slices.Sorted(maps.Keys(d.Set)) {
		without := d
		without.Set = maps.Clone(d.Set)
		delete(without.Set, name)
		_, e, err := without.apply()
		if err == nil && e.Occurred == made.Occurred && bytes.Equal(e.Readings, made.Readings) {
			idle = append(idle, name)
		}
	}
	return idle
}

// decode reads a record as a backfill will read the correction's file.
func (d draft) decode(record []byte) (*decode.Decoder, error) {
	decoder := decode.NewDecoder(d.config, d.now)
	chunk := files.LineChunk(bytes.TrimSpace(record))
	err := decoder.Each(chunk, new(decode.Ordinals), func(_ *files.Record, fault *decode.Fault) error {
		if fault != nil {
			return errors.New(fault.String())
		}
		return nil
	})
	return decoder, err
}
