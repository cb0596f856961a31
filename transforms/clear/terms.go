// Package clear has the steps of settlement: find each document's current version, clear each
// party, and write down what differs from before.
package clear

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/schemas/property"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/clearing"
	"tallyline/transforms/clear/intake"
)

// Terms are what a run clears by.
type Terms struct {
	config.Settlement // with its defaults
	Zone              config.Zone
	CSV               config.CSV
	AsOf              calendar.Day
	// Cleared is the day as of which the warehouse has the standing of the documents in its index.
	Cleared calendar.Day
	// Indexes says that the steps write a new index, whose agenda has the dates after Horizon.
	Indexes bool
	Horizon calendar.Day
	// Files are the run's input, in order.
	Files []document.File
	// Mapping is that of the versions that the run reads.
	Mapping int64
	// Remapped has the files that the run reads again, and whose rows it may give other ids.
	Remapped map[document.Source]bool
	// Opening is the run under which problems of stored documents are listed.
	Opening string
}

// PackedTerms are Terms as a DoFn carries them.
type PackedTerms string

// Pack returns the terms for a DoFn.
func (t *Terms) Pack() PackedTerms {
	text, err := json.Marshal(t)
	if err != nil {
		panic(fmt.Sprintf("terms always marshal: %v", err))
	}
	return PackedTerms(text)
}

func (p PackedTerms) unpack() (*Terms, error) {
	t := new(Terms)
	return t, json.Unmarshal([]byte(p), t)
}

// NewReader returns a reader of documents.
func (t *Terms) NewReader() *intake.Reader { return intake.NewReader(t.Settlement, t.Zone, t.CSV) }

func (t *Terms) newRule(asOf calendar.Day) *clearing.Rule {
	return clearing.NewRule(asOf, *t.BlockAfterMonths)
}

// judge decides what part each document has in clearing. It is not safe for concurrent use.
type judge struct {
	*Terms
	document.Resolver
	files  map[document.Source]document.File
	parser fastjson.Parser
	folded string
}

func newJudge(t *Terms) *judge {
	j := &judge{Terms: t, folded: property.Fold(t.MatchOn), files: map[document.Source]document.File{}}
	j.Resolver = document.Resolver{Servers: t.Servers, Party: j.party}
	for _, reset := range t.BinlogResets {
		j.Resets = append(j.Resets, time.Unix(0, int64(reset)).UnixMilli())
	}
	for _, file := range t.Files {
		j.files[file.Source] = file
	}
	return j
}

func (j *judge) isEligible(v *document.Version) bool {
	return v.Kind == document.Bill || v.Status == "" || j.Eligible.Has(v.Kind.String(), v.Status)
}

// hasUnknownStatus is false for a kind without a list of ineligible statuses, which has all the others.
func (j *judge) hasUnknownStatus(v *document.Version) bool {
	kind := v.Kind.String()
	return !v.Deleted && !j.isEligible(v) && j.Ineligible[kind] != nil && !j.Ineligible.Has(kind, v.Status)
}

// party returns the value of the matchOn column, or nothing.
func (j *judge) party(v *document.Version) string {
	switch j.MatchOn {
	case "party_id":
		return v.PartyID
	case "id":
		return v.ID
	case "currency":
		return v.Currency
	case "status":
		return v.Status
	}
	columns, _ := j.parser.Parse(v.Columns) // nil if there are none
	party := columns.GetStringBytes(j.MatchOn)
	columns.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		if party == nil && property.Fold(string(name)) == j.folded {
			party = value.GetStringBytes()
		}
	})
	if files.Rounded(party) { // it was read under another matchOn
		return ""
	}
	return string(party)
}

func listed(statuses []string, status string) bool {
	return slices.ContainsFunc(statuses, func(other string) bool { return strings.EqualFold(other, status) })
}

// card is all that follows from a document's versions.
type card struct {
	document.Resolution
	party    string // if the document takes part in clearing, now or from its date on
	document clearing.Document
}

// card also counts the document.
func (j *judge) card(found document.Resolution, c *Census) card {
	v := found.Current
	if v == nil {
		c.Undecided++
		return card{Resolution: found}
	}
	if v.Deleted {
		c.Deleted++
		return card{Resolution: found}
	}
	party := j.party(v)
	held := v.Kind == document.Bill && v.Status != "" && listed(j.Hold, v.Status)
	eligible := j.isEligible(v)
	switch {
	case !eligible && j.hasUnknownStatus(v):
		count(&c.Unknown, fmt.Sprintf("%s %.80q", v.Kind, v.Status), 1)
	case party == "":
		c.Unkeyed++
	case v.Date > j.AsOf:
		c.Future++
	case !eligible:
		count(&c.Ineligible, v.Status, 1)
	case held:
		c.Held++
	case v.Kind == document.Bill && !v.Amount.Negative():
		c.Bills++
	default:
		c.Credits++
	}
	if !eligible {
		party = ""
	}
	return card{found, party, clearing.Document{Currency: v.Currency, ID: v.ID, Amount: v.Amount, TaxRate: v.TaxRate, Date: v.Date, Kind: v.Kind, Held: held}}
}

// StoredDocuments is the source under which rejects lists the problems of whole documents.
const StoredDocuments = "stored documents"

// resolve finds a document's current version, accounts for the new ones, and writes those to keep.
func (j *judge) resolve(versions []*document.Version, out *rows) document.Resolution {
	noteRestated(versions, out.report.Restated)
	var withdrawals []*document.Version
	if len(j.Remapped) > 0 {
		var leftover bool
		withdrawals, leftover = j.Withdrawals(versions, j.Remapped, j.Mapping)
		if leftover {
			out.report.addLeftovers(1, versions[0].Name())
		}
		versions = slices.Concat(versions, withdrawals)
	}
	sifted := j.Sift(versions, j.files)
	found := j.Resolve(sifted.Rest)
	counts := &out.report.Changes
	counts.Stale += int64(sifted.Repeated)
	for _, v := range sifted.Returned {
		if found.Current == nil || found.Current.Position.Known() {
			counts.Stale++
			continue
		}
		counts.Conflict++
		out.reject(j.returnedRow(v, out.runID), returnedRow)
	}
	for _, v := range sifted.Rest {
		switch {
		case v.Stored || slices.Contains(withdrawals, v):
		case v == found.Current:
			counts.Applied++
		case slices.ContainsFunc(found.Rivals, func(rival *document.Version) bool { return rival == v }):
			counts.Conflict++
		default:
			counts.Stale++
		}
	}
	for _, v := range found.Kept {
		if !v.Stored {
			out.document(v)
		}
	}
	if cause := j.problem(found); cause != "" {
		name, raw := versions[0].Name(), ""
		if found.Rivals == nil {
			raw = found.Current.String()
		}
		for _, rival := range found.Rivals {
			raw += rival.String() + "\n"
		}
		out.reject(tables.Reject{RunID: j.Opening, Key: name, Reason: cause, Source: StoredDocuments, Position: name, Raw: strings.TrimSpace(raw)}, cause)
	}
	return found
}

// noteRestated adds the files that repeat a version which was stored from their path.
func noteRestated(versions []*document.Version, restated map[document.Source]bool) {
	for _, stored := range versions {
		if !stored.Stored {
			continue
		}
		for _, v := range versions {
			samePath := v.Source == stored.Source || stored.Source == document.UnknownSource
			if !v.Stored && samePath && v.Content == stored.Content {
				restated[v.Source] = true
			}
		}
	}
}

const returnedRow = "conflict: the row says what the document said before a later row changed it, " +
	"and does not count; if the document has changed back, read the file with --snapshot-at and the present time"

// returnedRow is listed under its file, until a later run takes in the document.
func (j *judge) returnedRow(v *document.Version, runID string) tables.Reject {
	return tables.Reject{
		RunID: runID, Reason: returnedRow, Source: j.files[v.Source].Path, Position: v.Name(), Raw: v.String(),
		DocumentKind: new(v.Kind.String()), DocumentID: new(v.ID),
	}
}

func (j *judge) problem(found document.Resolution) string {
	switch {
	case found.Current == nil:
		return "the document has positions that cannot be compared, and is left out; list the GTIDs' servers under settlement.servers in the order in which they were the primary, map a version column, or change the row again"
	case found.Reset:
		return "conflict: the change that was committed later, which is listed first and counts, has the lower position; " +
			"if the binlog was reset, add the time of that to settlement.binlogResets"
	case found.Rivals != nil:
		return "conflict: the document has different contents at one position, of which the first listed counts; send a later version, or read a file without versions with a later --snapshot-at"
	case j.hasUnknownStatus(found.Current):
		return "the status is neither eligible nor ineligible"
	case !found.Current.Deleted && j.party(found.Current) == "":
		return "the document has no " + j.MatchOn + " to match on, and is left out"
	}
	return ""
}
