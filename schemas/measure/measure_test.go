package measure_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"tallyline/internal/testkit/conformance"
	"tallyline/internal/testkit/measuretest"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

func TestKnownAnswers(t *testing.T) {
	noon := conformance.Noon
	events := []measuretest.Event{
		{Window: noon, Value: "8"},
		{Window: noon, Offset: time.Second, Value: "2"},
		{Window: noon, Offset: time.Second, Value: "-1"},
		{Window: noon, Value: "2"},
	}
	for name, want := range map[string]string{
		"COUNT":        "4",
		"SUM":          "11", // 8 + 2 - 1 + 2
		"MIN":          "-1",
		"MAX":          "8",
		"AVG":          "2.75", // 11 / 4
		"LATEST":       "2",    // the larger of the two at the last time
		"UNIQUE_COUNT": "3",    // 8, 2 and -1
	} {
		a := measure.Named(name)
		total := a.NewTotal()
		for _, e := range events {
			total.Add(e.Packed(a), e.Occurred())
		}
		if got := total.Value().String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestNoOrderOrSplitChangesAState(t *testing.T) {
	fold := func(a *measure.Aggregation, events []measuretest.Event) (s measure.State) {
		for _, e := range events {
			a.Fold(&s, e.Packed(a), e.Occurred())
		}
		return s
	}
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.OneOf(measuretest.Events, measuretest.LargeEvents).Draw(t, "events")
		shuffled := rapid.Permutation(events).Draw(t, "shuffled")
		cut := rapid.IntRange(0, len(events)).Draw(t, "cut")
		for _, a := range measure.All() {
			merged := fold(a, shuffled[:cut])
			a.Merge(&merged, new(fold(a, shuffled[cut:])))
			if whole := fold(a, events); merged != whole {
				t.Fatalf("%s: the parts merge to %v, and the whole folds to %v", a.Name, merged, whole)
			}
		}
	})
}

func TestSQLAgreesWithGo(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	first := conformance.Claiming(tables.Backfill, 1,
		conformance.Usage("backfill-000001", "a", conformance.Noon, "1", 1))
	h.Check(h.Lock(tables.Backfill).Publish(t.Context(), nil, first))
	reader, err := h.Warehouse.Read(t.Context())
	h.Check(err)
	defer reader.Close()
	for seed := range 8 {
		measuretest.SQLAgreesWithGo(t, reader, seed)
		measuretest.SQLOverflowsWithGo(t, reader, seed)
	}
}
