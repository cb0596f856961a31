package clear

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// find visits the items of some keys, oldest first, and reads each slot once. The bodies are valid during the visit.
func (x *Index) find(first int, keys []string, visit func(key string, body []byte)) (err error) {
	bySlot := map[int]map[string]string{}
	for _, key := range keys {
		slot := slotOf(first, key)
		if bySlot[slot] == nil {
			bySlot[slot] = map[string]string{}
		}
		bySlot[slot][key] = key
	}
	var items []byte
	for slot, wanted := range bySlot {
		if items, err = x.read(items[:0], slot); err != nil {
			return err
		}
		eachItem(items, func(key, body []byte) {
			if key, found := wanted[string(key)]; found {
				visit(key, body)
			}
		})
	}
	return nil
}

// versionsOf returns the packed versions of those documents that have any.
func (x *Index) versionsOf(keys []string) (map[string]string, error) {
	stored := map[string]string{}
	return stored, x.find(versionSlots, keys, func(key string, body []byte) { stored[key] = string(body) })
}

// arrivals holds packed versions by document.
type arrivals map[string][]byte

func (a arrivals) add(v *document.Version) {
	key := string(v.AppendKey(nil))
	a[key] = v.Append(a[key])
}

// edit is what some arrivals do to one document.
type edit struct {
	key, stored   string
	before, after card
}

func (x *Index) edits(j *judge, fresh arrivals) ([]edit, error) {
	stored, err := x.versionsOf(slices.Collect(maps.Keys(fresh)))
	edits := make([]edit, 0, len(fresh))
	var uncounted Census
	for key, packed := range fresh {
		e := edit{key: key, stored: stored[key]}
		if e.stored != "" {
			e.before = j.card(j.Resolve(new(versions).unpack(key, e.stored)), &uncounted)
		}
		e.after = j.card(j.Resolve(new(versions).unpack(key, e.stored, string(packed))), &uncounted)
		edits = append(edits, e)
	}
	return edits, err
}

func (x *Index) apply(j *judge, edits []edit) {
	next := &x.shelf.next
	enter := func(kind byte, c *card) {
		if c.party != "" {
			next.add(slotOf(partySlots, c.party), c.party, appendDocuments(next.body[:0], kind, &c.document))
		}
	}
	for i := range edits {
		e := &edits[i]
		next.document(e.key, &e.after, j)
		if e.before.party != e.after.party || e.before.document != e.after.document {
			enter(retractedItem, &e.before)
			enter(storedItem, &e.after)
		}
	}
}

// mostMissed is the number of rows past which a new index is built rather than an old one added to.
const mostMissed = 500_000

// CatchUp adds the rows that the warehouse has gained, which end at a point. It reports false if they are too many.
func (x *Index) CatchUp(ctx context.Context, from warehouse.Reader, j *job.Job, terms *Terms, last Point) (bool, error) {
	if x.Through == last {
		return true, nil
	}
	later := fmt.Sprintf("run_id >= %[1]s AND (run_id > %[1]s OR segment > %[2]d)", from.Dialect().Quote(x.Through.RunID), x.Through.Segment)
	query := fmt.Sprintf("%s WHERE %s LIMIT %d", Versions[tables.DocumentRows.Name], later, mostMissed+1)
	exported, err := Queries{tables.DocumentRows.Name: query}.Export(ctx, from, j.Scratch)
	fresh, missed := arrivals{}, 0
	for i := 0; i < len(exported) && err == nil; i++ {
		err = eachRow(exported[i].Path, func(row *tables.Document) {
			fresh.add(new(versionOf(row)))
			missed++
		})
	}
	if err != nil || missed > mostMissed {
		return false, err
	}
	judge := x.newJudge(terms)
	edits, err := x.edits(judge, fresh)
	if err != nil {
		return false, err
	}
	x.apply(judge, edits)
	return true, x.Save(last)
}

func (x *Index) newJudge(terms *Terms) *judge {
	own := *terms
	own.Horizon = x.Horizon
	return newJudge(&own)
}

// Behind returns the parties whose standing may differ between the day as of which they are cleared and
// that of the terms: those with documents dated in between, and those that a new month blocks.
func (x *Index) Behind(ctx context.Context, from warehouse.Reader, terms *Terms) (map[string]bool, error) {
	behind := map[string]bool{}
	if terms.Cleared == terms.AsOf {
		return behind, nil
	}
	agenda, err := x.read(nil, agendaSlot)
	eachItem(agenda, func(party, body []byte) {
		if date, _ := wire.CutUint(body); terms.Cleared < calendar.Day(date) && calendar.Day(date) <= terms.AsOf {
			behind[string(party)] = true
		}
	})
	if limit := terms.newRule(terms.AsOf).BlockedBefore(); err == nil && limit != terms.newRule(terms.Cleared).BlockedBefore() {
		query := fmt.Sprintf("SELECT party FROM arrears WHERE NOT blocked AND oldest_open_date < DATE '%s'", limit)
		err = warehouse.Each(ctx, from, query, func(cells []warehouse.Cell) error {
			behind[cells[0].Text] = true
			return nil
		})
	}
	return behind, err
}

// ListProblems leaves a report of the rejects that a run over the whole ledger would find among the stored documents.
func (x *Index) ListProblems(j *job.Job, terms *Terms) error {
	items, err := x.read(nil, problemSlot)
	if err != nil {
		return err
	}
	var keys []string
	eachItem(items, func(key, _ []byte) { keys = append(keys, string(key)) })
	stored, err := x.versionsOf(keys)
	if err != nil {
		return err
	}
	return unmarked(withCrew(j, terms.Pack(), "problems", 0, nil, func(c *crew) error {
		for key, packed := range stored {
			h := c.hands[0]
			h.judge.resolve(h.versions.unpack(key, packed), h.rows)
		}
		return nil
	}))
}
