package config

import (
	"strings"
	"testing"
)

// A stored config of the first release is today's without the mark on its times.
func TestOnlyAFilterOnTimesChangesAStoredDefinition(t *testing.T) {
	for operators, wantStale := range map[string]bool{
		`lt: "2026-03-12T12:00:00Z"`:   true,
		`in: ["2026-03-12 12:00", no]`: true,
		`ge: 2026-03-12`:               true,
		`eq: 2026-03-12`:               false,
		`ge: 1990-01-01`:               false,
		`lt: 400`:                      false,
		`lt: march`:                    false,
	} {
		today := parse(t,
			"meters: [{slug: m, eventType: e, aggregation: COUNT, filter: [{property: $.v, "+operators+"}]}]")
		stored, err := Metering(strings.ReplaceAll(string(today.Metering()), `,"Time":true`, "")).Config()
		if err != nil {
			t.Fatal(err)
		}
		stale := stored.Basis(&stored.Meters[0]) != today.Basis(&today.Meters[0])
		if stale != wantStale {
			t.Errorf("%s: stale = %t", operators, stale)
		}
	}
}

func TestAStoredPathThatIsNowRefusedStillUnpacks(t *testing.T) {
	const text = `{"Meters":[{"Slug":"m","Aggregation":"SUM","ValueProperty":["input - $","cached"]}]}`
	stored, err := Metering(text).Config()
	if err != nil || len(stored.Meters[0].ValueProperty) != 2 {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestAStoredAggregationThatIsUnknownIsRefused(t *testing.T) {
	_, err := Metering(`{"Meters":[{"Slug":"m","Aggregation":"MEDIAN"}]}`).Config()
	if err == nil || !strings.Contains(err.Error(), "meter m has the aggregation MEDIAN") {
		t.Errorf("got %v", err)
	}
}
