// Package model is the reference that tests hold Tallyline to: the rules of metering, written as
// plainly as possible, one record at a time and with no code of the product's.
package model

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// The settings of Config.
const (
	Window       = time.Minute
	Lateness     = 2 * time.Minute
	FastHorizon  = 10 * time.Minute
	FinalHorizon = 2 * time.Hour
)

// Zone is that of Config's billing days.
var Zone = time.FixedZone("Asia/Kolkata", 5*3600+1800)

// Config has a meter of each aggregation.
const Config = `window: 1m
allowedLateness: 2m
timezone: Asia/Kolkata
dedup: {fastHorizon: 10m, finalHorizon: 2h}
meters:
  - {slug: calls, eventType: call, aggregation: COUNT, groupBy: {region: $.dimensions.region},
     filter: [{property: $.dimensions.status, lt: 400}]}
  - {slug: users, eventType: call, aggregation: UNIQUE_COUNT, valueProperty: $.dimensions.user}
  - {slug: SUM, eventType: work, aggregation: SUM, valueProperty: $.quantity, groupBy: {region: $.dimensions.region}}
  - {slug: MIN, eventType: work, aggregation: MIN, valueProperty: $.quantity}
  - {slug: MAX, eventType: work, aggregation: MAX, valueProperty: $.quantity}
  - {slug: AVG, eventType: work, aggregation: AVG, valueProperty: $.quantity}
  - {slug: LATEST, eventType: work, aggregation: LATEST, valueProperty: $.quantity}
`

// Record is one delivery. Empty text is an absent property.
type Record struct {
	Type, Tenant, Key    string
	Occurred, Arrival    time.Time
	Quantity, Unit       string
	Region, User, Status string
	Correction           string
	CorrectedAt          time.Time
}

// Key names a number.
type Key struct{ Meter, Tenant, When, Dimensions, Unit string }

// Number is a value, and how many events are behind it.
type Number struct {
	Value  string
	Events int64
}

// Counts are the dispositions of records.
type Counts struct{ Read, Counted, Duplicate, Conflict, Corrected, Unmatched, Rejected, Late int64 }

// Outcome is what becomes of some records.
type Outcome struct {
	Counts   Counts
	readings []reading
}

type reading struct {
	key      Key
	text     string
	occurred time.Time
}

// Final applies the rules of a backfill.
func Final(records []Record) *Outcome { return meter(records, false) }

// Fast applies the rules of a stream that gets the records in order of arrival.
func Fast(records []Record) *Outcome { return meter(records, true) }

func meter(records []Record, fast bool) *Outcome {
	o := &Outcome{Counts: Counts{Read: int64(len(records))}}
	originals := map[[3]string][]Record{}
	corrections := map[[3]string][]Record{}
	for _, r := range records {
		switch identity := [3]string{r.Tenant, r.Type, r.Key}; {
		case r.Tenant == "" || r.Key == "":
			o.Counts.Rejected++
		case r.Correction == "":
			originals[identity] = append(originals[identity], r)
		case fast:
			o.Counts.Corrected++
		default:
			corrections[identity] = append(corrections[identity], r)
		}
	}
	for identity, made := range corrections {
		o.Counts.Corrected += int64(len(made) + len(originals[identity]))
		delete(originals, identity)
		last := slices.MaxFunc(made, func(a, b Record) int { return a.CorrectedAt.Compare(b.CorrectedAt) })
		if last.Correction == "amend" {
			o.Counts.Corrected--
			o.count(last)
		}
	}
	for _, deliveries := range originals {
		o.dedup(deliveries, fast)
	}
	return o
}

func (o *Outcome) dedup(deliveries []Record, fast bool) {
	slices.SortFunc(deliveries, func(a, b Record) int { return a.Arrival.Compare(b.Arrival) })
	horizon, winner := FinalHorizon, deliveries[0]
	if fast {
		horizon = FastHorizon
	}
	for i, r := range deliveries {
		switch {
		case i > 0 && r.Arrival.Sub(deliveries[i-1].Arrival) <= horizon && r.metering() == winner.metering():
			o.Counts.Duplicate++
		case i > 0 && r.Arrival.Sub(deliveries[i-1].Arrival) <= horizon:
			o.Counts.Conflict++
		case fast && r.IsLate():
			winner = r
			o.Counts.Late++
		default:
			winner = r
			o.count(r)
		}
	}
}

// IsLate reports whether the record arrived after its window had closed.
func (r Record) IsLate() bool {
	return !r.Arrival.Before(r.Occurred.Truncate(Window).Add(Window + Lateness))
}

// metering spells all that the meters see of a record.
func (r Record) metering() string {
	switch {
	case r.Type == "call" && r.Status < "400":
		return fmt.Sprint(r.Occurred.Truncate(Window).Unix(), " ", r.User, " counted in ", r.Region)
	case r.Type == "call":
		return fmt.Sprint(r.Occurred.Truncate(Window).Unix(), " ", r.User)
	case r.Type == "work" && number(r.Quantity) != nil:
		return fmt.Sprint(r.Occurred.UnixNano(), " ", number(r.Quantity), r.Unit, " in ", r.Region)
	case r.Type == "work":
		return fmt.Sprint(r.Occurred.UnixNano(), " ", r.Quantity)
	}
	return ""
}

func (o *Outcome) count(r Record) {
	before := len(o.readings)
	region := `{"region":null}`
	if r.Region != "" {
		region = `{"region":"` + r.Region + `"}`
	}
	read := func(meter, dimensions, unit, text string) {
		o.readings = append(o.readings,
			reading{Key{Meter: meter, Tenant: r.Tenant, Dimensions: dimensions, Unit: unit}, text, r.Occurred})
	}
	if r.Type == "call" && r.Status < "400" {
		read("calls", region, "", "")
	}
	if r.Type == "call" && r.User != "" {
		read("users", "{}", "", r.User)
	}
	if r.Type == "work" && number(r.Quantity) != nil {
		read("SUM", region, r.Unit, r.Quantity)
		for _, meter := range []string{"MIN", "MAX", "AVG", "LATEST"} {
			read(meter, "{}", r.Unit, r.Quantity)
		}
	}
	switch {
	case len(o.readings) > before:
		o.Counts.Counted++
	case r.Type == "work" && r.Quantity != "":
		o.Counts.Rejected++
	default:
		o.Counts.Unmatched++
	}
}

func number(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

// Ungrouped drops the dimensions, as a price without a when does.
func (o *Outcome) Ungrouped() *Outcome {
	return o.Regrouped(func(key *Key) { key.Dimensions = "{}" })
}

// Regrouped changes the series of each reading.
func (o *Outcome) Regrouped(change func(*Key)) *Outcome {
	regrouped := &Outcome{Counts: o.Counts, readings: slices.Clone(o.readings)}
	for i := range regrouped.readings {
		change(&regrouped.readings[i].key)
	}
	return regrouped
}

// Windows returns the numbers of each window.
func (o *Outcome) Windows() map[Key]Number {
	return o.By(func(t time.Time) string { return t.Truncate(Window).UTC().Format(time.RFC3339) })
}

// Periods returns the numbers of each billing day or month, as the layout spells it.
func (o *Outcome) Periods(layout string) map[Key]Number {
	return o.By(func(t time.Time) string { return t.In(Zone).Format(layout) })
}

// By returns the numbers of each stretch of time that name gives one name.
func (o *Outcome) By(name func(occurred time.Time) string) map[Key]Number {
	groups := map[Key][]reading{}
	for _, r := range o.readings {
		r.key.When = name(r.occurred)
		groups[r.key] = append(groups[r.key], r)
	}
	numbers := map[Key]Number{}
	for key, readings := range groups {
		numbers[key] = Number{Value: Spell(aggregate(key.Meter, readings)), Events: int64(len(readings))}
	}
	return numbers
}

func aggregate(meter string, readings []reading) *big.Rat {
	byValue := func(a, b reading) int { return number(a.text).Cmp(number(b.text)) }
	switch meter {
	case "calls":
		return big.NewRat(int64(len(readings)), 1)
	case "users":
		users := map[string]bool{}
		for _, r := range readings {
			users[r.text] = true
		}
		return big.NewRat(int64(len(users)), 1)
	case "MIN":
		return number(slices.MinFunc(readings, byValue).text)
	case "MAX":
		return number(slices.MaxFunc(readings, byValue).text)
	case "LATEST":
		return number(
			slices.MaxFunc(readings,
				func(a, b reading) int { return cmp.Or(a.occurred.Compare(b.occurred), byValue(a, b)) }).text,
		)
	}
	sum := new(big.Rat)
	for _, r := range readings {
		sum.Add(sum, number(r.text))
	}
	if meter == "AVG" {
		sum.Quo(sum, big.NewRat(int64(len(readings)), 1))
	}
	return sum
}

// Round rounds half to even to some decimals.
func Round(n *big.Rat, decimals int64) *big.Rat {
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(decimals), nil)
	floor, remainder := new(big.Int).DivMod(new(big.Int).Mul(n.Num(), scale), n.Denom(), new(big.Int))
	if half := remainder.Lsh(remainder, 1).Cmp(n.Denom()); half > 0 || half == 0 && floor.Bit(0) == 1 {
		floor.Add(floor, big.NewInt(1))
	}
	return new(big.Rat).SetFrac(floor, scale)
}

// Spell writes a number with up to 18 decimals, and no trailing zeros.
func Spell(n *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(Round(n, 18).FloatString(18), "0"), ".")
}
