package diskindex

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/ledger"
)

// Arrivals holds packed versions that the index lacks, by the key of their document.
type Arrivals map[string][]byte

// Add copies a version.
func (a Arrivals) Add(v *document.Version) {
	key := string(v.AppendKey(nil))
	a[key] = v.Append(a[key])
}

// Edit is what some arrivals do to one document.
type Edit struct {
	Key string
	// Stored is the packed versions that the index has.
	Stored        string
	Before, After ledger.Classified
}

// Edits works out what some arrivals change, and leaves the index as it is.
func (x *Index) Edits(arrivals Arrivals) ([]Edit, error) {
	stored, err := x.versionsOf(slices.Collect(maps.Keys(arrivals)))
	if err != nil {
		return nil, err
	}
	var ignored ledger.Census
	classify := func(key string, packed ...string) ledger.Classified {
		versions := new(document.Unpacker).Unpack(key, packed...)
		return x.classifier.Classify(x.classifier.Resolve(versions), &ignored)
	}
	edits := make([]Edit, 0, len(arrivals))
	for key, arrived := range arrivals {
		e := Edit{Key: key, Stored: stored[key]}
		if e.Stored != "" {
			e.Before = classify(key, e.Stored)
		}
		e.After = classify(key, e.Stored, string(arrived))
		edits = append(edits, e)
	}
	return edits, nil
}

// Apply adds edits to the index. They are in memory only, until Save.
func (x *Index) Apply(edits []Edit) {
	for i := range edits {
		before, after := &edits[i].Before, &edits[i].After
		hasProblem := x.classifier.Problem(after.Resolution) != ""
		x.unsaved.AddDocument(edits[i].Key, after, hasProblem, x.Horizon)
		if before.Party != after.Party || before.Document != after.Document {
			x.unsaved.AddToParty(before.Party, ledger.Retracted, &before.Document)
			x.unsaved.AddToParty(after.Party, ledger.Stored, &after.Document)
		}
	}
}

// mostMissed is the number of rows past which a new index is built rather than an old one added to.
const mostMissed = 500_000

// versionsAfter takes a run, a segment and a limit.
const versionsAfter = ledger.AllVersions + " WHERE run_id >= %[1]s AND (run_id > %[1]s OR segment > %[2]d) LIMIT %[3]d"

// CatchUp adds the rows that the warehouse has gained, which end at a point. It exports them to a
// scratch folder, and reports false if they are too many.
func (x *Index) CatchUp(ctx context.Context, from warehouse.Reader, scratch string, last Point) (bool, error) {
	if x.Through == last {
		return true, nil
	}
	query := fmt.Sprintf(versionsAfter, from.Dialect().Quote(x.Through.RunID), x.Through.Segment, mostMissed+1)
	arrivals := Arrivals{}
	missed := 0
	err := ledger.EachStored(ctx, from, scratch, tables.DocumentRows, query, func(row *tables.Document) {
		arrivals.Add(new(ledger.VersionOf(row)))
		missed++
	})
	if err != nil || missed > mostMissed {
		return false, err
	}
	edits, err := x.Edits(arrivals)
	if err != nil {
		return false, err
	}
	x.Apply(edits)
	return true, x.Save(last)
}
