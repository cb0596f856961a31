package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/schemas/document"
	"tallyline/schemas/property"
	"tallyline/transforms/clear/fifo"
)

// Classifier finds a document's current version, and decides what part that has in clearing.
// It is not safe for concurrent use.
type Classifier struct {
	document.Resolver
	terms         *Terms
	parser        fastjson.Parser
	foldedMatchOn string
}

// NewClassifier returns the classifier for some terms.
func NewClassifier(terms *Terms) *Classifier {
	c := &Classifier{terms: terms, foldedMatchOn: property.Fold(terms.MatchOn)}
	c.Resolver = document.Resolver{Servers: terms.Servers, Party: c.party}
	for _, reset := range terms.BinlogResets {
		c.Resets = append(c.Resets, time.Unix(0, int64(reset)).UnixMilli())
	}
	return c
}

// Classified is all that follows from a document's versions.
type Classified struct {
	document.Resolution
	// Party is empty unless the document takes part in clearing, now or from its date on.
	Party    string
	Document fifo.Document
}

// Classify also counts the document in a census.
func (c *Classifier) Classify(found document.Resolution, census *Census) Classified {
	v := found.Current
	if v == nil {
		census.Undecided++
		return Classified{Resolution: found}
	}
	if v.Deleted {
		census.Deleted++
		return Classified{Resolution: found}
	}
	party := c.party(v)
	held := c.isHeld(v)
	eligible := c.isEligible(v)
	switch {
	case !eligible && c.hasUnknownStatus(v):
		census.Unknown.Add(fmt.Sprintf("%s %.80q", v.Kind, v.Status), 1)
	case party == "":
		census.Unkeyed++
	case v.Date > c.terms.AsOf:
		census.Future++
	case !eligible:
		census.Ineligible.Add(v.Status, 1)
	case held:
		census.Held++
	case v.Kind == document.Bill && !v.Amount.Negative():
		census.Bills++
	default:
		census.Credits++
	}
	if !eligible {
		party = ""
	}
	return Classified{Resolution: found, Party: party, Document: fifo.Document{
		Currency: v.Currency,
		ID:       v.ID,
		Amount:   v.Amount,
		TaxRate:  v.TaxRate,
		Date:     v.Date,
		Kind:     v.Kind,
		Held:     held,
	}}
}

// Problem returns the reason for which rejects must list a document, if there is one.
func (c *Classifier) Problem(found document.Resolution) string {
	switch {
	case found.Current == nil:
		return "the document has positions that cannot be compared, and is left out; " +
			"list the GTIDs' servers under settlement.servers in the order in which they were the primary, " +
			"map a version column, or change the row again"
	case found.Reset:
		return "conflict: the change that was committed later, which is listed first and counts, " +
			"has the lower position; if the binlog was reset, add the time of that to settlement.binlogResets"
	case found.Rivals != nil:
		return "conflict: the document has different contents at one position, of which the first listed counts; " +
			"send a later version, or read a file without versions with a later --snapshot-at"
	case c.hasUnknownStatus(found.Current):
		return "the status is neither eligible nor ineligible"
	case !found.Current.Deleted && c.party(found.Current) == "":
		return "the document has no " + c.terms.MatchOn + " to match on, and is left out"
	}
	return ""
}

func (c *Classifier) isHeld(v *document.Version) bool {
	if v.Kind != document.Bill || v.Status == "" {
		return false
	}
	return slices.ContainsFunc(c.terms.Hold, func(held string) bool { return strings.EqualFold(held, v.Status) })
}

func (c *Classifier) isEligible(v *document.Version) bool {
	return v.Kind == document.Bill || v.Status == "" || c.terms.Eligible.Has(v.Kind.String(), v.Status)
}

// hasUnknownStatus is false for a kind without a list of ineligible statuses: there, every
// status that is not eligible is ineligible.
func (c *Classifier) hasUnknownStatus(v *document.Version) bool {
	if v.Deleted || c.isEligible(v) {
		return false
	}
	kind := v.Kind.String()
	return c.terms.Ineligible[kind] != nil && !c.terms.Ineligible.Has(kind, v.Status)
}

// party returns the value of the matchOn column, or nothing.
func (c *Classifier) party(v *document.Version) string {
	switch c.terms.MatchOn {
	case "party_id":
		return v.PartyID
	case "id":
		return v.ID
	case "currency":
		return v.Currency
	case "status":
		return v.Status
	}
	columns, _ := c.parser.Parse(v.Columns) // nil if there are none
	party := columns.GetStringBytes(c.terms.MatchOn)
	columns.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		if party == nil && property.Fold(string(name)) == c.foldedMatchOn {
			party = value.GetStringBytes()
		}
	})
	if files.Rounded(party) { // it was stored under another matchOn, so no reader has rejected it
		return ""
	}
	return string(party)
}
