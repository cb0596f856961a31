package config

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/property"
)

// Settlement says how bills are cleared against invoices and payments.
type Settlement struct {
	// MatchOn is the column that a bill shares with its credits. Changing it clears everything again,
	// from the stored documents.
	MatchOn string `yaml:"matchOn"`
	// BlockAfterMonths blocks a party that has an open bill from more than this many months before the
	// month of `--as-of`.
	BlockAfterMonths *int `yaml:"blockAfterMonths"`
	// Eligible lists the only statuses that count, as `{payment: [paid, booked]}` or as one list for
	// invoices and payments. Any other status then does not count, and the summary names it. If
	// `ineligible` is set too, an unknown status stops the run.
	Eligible Statuses `yaml:"eligible"`
	// Ineligible lists more statuses that do not count, in the same form. They are taken out of the
	// default `eligible`, and a status that neither the config nor the defaults know stops the run.
	Ineligible Statuses `yaml:"ineligible" json:",omitempty"`
	// Hold lists the statuses that put a bill on hold.
	Hold []string `yaml:"hold"`
	// Tables maps foreign tables and files to documents. The key is `TABLE` or `DATABASE.TABLE` in a
	// change stream.
	Tables map[string]SettlementTable `yaml:"tables"`
	// Servers lists the UUIDs of GTIDs in order of failover. If a server becomes the primary again,
	// list it again with its first new transaction: `[A, B, "A:501"]`.
	Servers []string `yaml:"servers"`
	// BinlogResets lists the times at which the binlog was reset.
	BinlogResets []Time `yaml:"binlogResets" json:",omitempty"`
}

// SettlementTable maps one foreign table or file to documents.
type SettlementTable struct {
	// Kind is `bill`, `invoice` or `payment`.
	Kind string `yaml:"kind"`
	// Table names the table in the change stream, so that several entries can read one table.
	Table string `yaml:"table"`
	// Files is a glob that matches the end of a file's path. Without it the table reads files that
	// bear its name. Failing that, a row with `kind`, `id` and `amount` is a document as it stands,
	// and any other goes to the table without `files` that finds its id, date and amount.
	Files string `yaml:"files"`
	// Fields says where to find document fields, as in `{id: $.invoice_no}`. Unless the field has a
	// default, a CSV row or a change that lacks such a column is rejected, and a file in which no row
	// has it stops the run.
	Fields map[string]Path `yaml:"fields"`
	// Defaults gives values to fields that are absent. A default may be `""`.
	Defaults map[string]string `yaml:"defaults"`
	// TimeLayout is a Go time layout for dates. It does not apply to Debezium's numeric dates, which
	// without a schema are read as days or, when large, as epoch times.
	TimeLayout string `yaml:"timeLayout"`
	// Scales gives the decimals of `amount`, `id`, `party_id`, `tax_rate` or `version` where Debezium
	// sends them in base64 without a schema. If `amount` has a scale but arrives as plain digits
	// without exactly that many decimals, the run stops until `amountUnit` is set.
	Scales map[string]int `yaml:"scales"`
	// AmountUnit is `major` (the default) or `minor`, which reads amounts in the currency's ISO 4217
	// minor unit: 4550 is 45.50 USD, and 3000 is 3,000 JPY.
	AmountUnit string `yaml:"amountUnit" json:",omitempty"`
}

// The units of an amount.
const (
	MinorUnits = "minor" // such as cents
	MajorUnits = "major"
)

// WithDefaults fills in the keys that were left out, and spells matchOn as a column.
func (s Settlement) WithDefaults() Settlement {
	if path, err := property.Parse(s.MatchOn); err == nil {
		s.MatchOn = path.Name()
	}
	s.MatchOn = cmp.Or(s.MatchOn, "party_id")
	s.BlockAfterMonths = cmp.Or(s.BlockAfterMonths, new(2))
	s.Eligible, s.Ineligible = s.statusesWithDefaults()
	if s.Hold == nil {
		s.Hold = defaultHold
	}
	return s
}

const noMeters = "there are no meters; add a meters: list"

// WithoutMeters returns the config that Load refused only for its lack of meters, which settlement
// does not need. It passes on any other fault.
func WithoutMeters(loadErr error) (*Config, error) {
	var refusal *Error
	if !errors.As(loadErr, &refusal) {
		return nil, loadErr
	}
	lacksMeters := func(problem string) bool { return strings.HasSuffix(problem, noMeters) }
	others := slices.DeleteFunc(slices.Clone(refusal.Problems), lacksMeters)
	if len(others) > 0 {
		return nil, &Error{refusal.Path, others}
	}
	text, err := os.ReadFile(refusal.Path)
	if err != nil {
		return nil, err
	}
	c := defaults()
	return c, yaml.Unmarshal(text, c)
}

func (v *validator) settlement(c *Config) {
	v.require(len(c.Meters) > 0, "meters", noMeters)
	s := c.Settlement.WithDefaults()
	v.require(*s.BlockAfterMonths >= 0, "settlement.blockAfterMonths", "blockAfterMonths cannot be negative")
	unfit := []string{"kind", "date", "amount", "tax_rate", "version"}
	v.require(!slices.Contains(unfit, s.MatchOn), "settlement.matchOn",
		"matchOn names the column that a bill and its credits share, such as party_id; %s cannot", s.MatchOn)
	v.settlementStatuses(c.Settlement)
	for i, server := range s.Servers {
		v.require(slices.Index(s.Servers, server) == i, "settlement.servers", "servers lists %s twice", server)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tables)) {
		v.settlementTable(s.Tables[name], "settlement.tables."+name, s.MatchOn)
	}
}

func (v *validator) settlementTable(t SettlementTable, place, matchOn string) {
	kind := cmp.Or(t.Kind, t.Defaults["kind"])
	_, known := document.KindOf(kind)
	v.require(known || kind == "", place+".kind", "kind is bill, invoice or payment, not %q", kind)
	v.require(doublestar.ValidatePattern(t.Files), place+".files", "files %q is not a glob", t.Files)
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		v.require(t.Fields[name] != nil, place+".fields."+name, "field %s names no property", name)
		// Other names are columns to match on, so only a near miss can be told from one.
		for _, field := range document.FieldNames {
			isNear := property.Fold(name) == property.Fold(field) || name+"_id" == field
			v.require(name == field || name == matchOn || !isNear,
				place+".fields."+name, "unknown document field %q; did you mean %s?", name, field)
		}
	}
	v.require(t.Defaults["id"] == "", place+".defaults.id", "a default id would make all rows one document")
	for _, name := range slices.Sorted(maps.Keys(t.Scales)) {
		mayBeDecimal := slices.Contains([]string{"id", "party_id", "amount", "tax_rate", "version"}, name)
		v.require(mayBeDecimal && t.Scales[name] >= 0 && t.Scales[name] <= decimal.Scale, place+".scales."+name,
			"scales gives the decimals, from 0 to %d, of id, party_id, amount, tax_rate and version", decimal.Scale)
	}
	v.require(slices.Contains([]string{"", MinorUnits, MajorUnits}, t.AmountUnit), place+".amountUnit",
		"amountUnit is minor, for the likes of cents, or major, not %q", t.AmountUnit)
	v.require(keepsDay(t.TimeLayout, 1), place+".timeLayout",
		`timeLayout %q does not spell a date; write 2 January 2006 as your data would, such as "2/1/2006"`,
		t.TimeLayout)
}

// Digest identifies the settings.
func (s Settlement) Digest() string { return digest(s) }

// Statuses lists statuses by the kind of credit: invoice or payment.
type Statuses map[string][]string

// UnmarshalYAML also takes one list for both kinds.
func (s *Statuses) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*map[string][]string)(s))
	}
	var both []string
	err := node.Decode(&both)
	*s = Statuses{"invoice": both, "payment": both}
	return err
}

// Has reports whether a status is listed for a kind, in any letter case.
func (s Statuses) Has(kind, status string) bool {
	return slices.ContainsFunc(s[kind], func(listed string) bool { return strings.EqualFold(listed, status) })
}

// The defaults leave out words whose meaning differs between systems, such as approved, open and
// partially_refunded.
var (
	defaultEligible = Statuses{
		"invoice": {"verifiable", "verified"},
		"payment": {
			"paid", "received", "settled", "succeeded", "success", "successful",
			"complete", "completed", "captured", "cleared",
		},
	}
	defaultIneligible = []string{
		"pending", "processing", "draft", "scheduled", "authorized", "authorised", "unpaid", "unverified",
		"failed", "failure", "declined", "denied", "refused", "rejected", "invalid", "expired",
		"void", "voided", "canceled", "cancelled", "deleted",
		"reversed", "refunded", "returned", "bounced", "disputed", "chargeback", "charged_back",
	}
	defaultHold = []string{"disputed", "void", "voided", "canceled", "cancelled"}
)

// statusesWithDefaults lets eligible replace a kind's defaults, and ineligible add to them. A kind
// that has only eligible stated gets no list of the others: none of them counts.
func (s Settlement) statusesWithDefaults() (eligible, ineligible Statuses) {
	eligible, ineligible = Statuses{}, Statuses{}
	for kind, defaults := range defaultEligible {
		_, eligibleStated := s.Eligible[kind]
		_, ineligibleStated := s.Ineligible[kind]
		if ineligibleStated || !eligibleStated {
			ineligible[kind] = slices.Concat(defaultIneligible, s.Ineligible[kind])
		}
		eligible[kind] = slices.DeleteFunc(slices.Clone(defaults), func(status string) bool {
			return s.Ineligible.Has(kind, status)
		})
	}
	maps.Copy(eligible, s.Eligible)
	return eligible, ineligible
}

func (v *validator) settlementStatuses(s Settlement) {
	v.statusKinds("eligible", s.Eligible)
	v.statusKinds("ineligible", s.Ineligible)
	for _, kind := range slices.Sorted(maps.Keys(s.Ineligible)) {
		for _, status := range s.Ineligible[kind] {
			v.require(!s.Eligible.Has(kind, status), "settlement.ineligible."+kind,
				"the %s status %q is both eligible and ineligible; list it once", kind, status)
		}
	}
}

func (v *validator) statusKinds(key string, statuses Statuses) {
	for _, kind := range slices.Sorted(maps.Keys(statuses)) {
		v.require(kind == "invoice" || kind == "payment", "settlement."+key+"."+kind,
			"%s lists statuses for invoice and payment, not %q", key, kind)
	}
}
