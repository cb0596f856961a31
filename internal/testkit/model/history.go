package model

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Start is when histories begin: twenty minutes before a billing month ends.
var Start = time.Date(2026, 3, 31, 23, 40, 0, 0, Zone)

// Mix says what a history holds, beside repeats, conflicts, late events and bad records.
type Mix struct {
	// OldRetries come after the fast horizon, and some after the final one.
	OldRetries  bool
	Corrections bool
}

// History returns the deliveries of n facts. Two of one identity differ in content only if they
// differ in arrival, because a tie is broken by a hash that the model does not know.
func History(random *rand.Rand, n int, mix Mix) []Record {
	var records []Record
	for i := range n {
		r := fact(random, fmt.Sprint("k", i/2)) // so identities recur under other tenants and types
		if r.Tenant != "" {
			r.Tenant += fmt.Sprint(i % 2)
		}
		for records = append(records, r); random.IntN(4) == 0; records = append(records, r) {
			r = retry(random, r, mix)
		}
		for made := r.Arrival; mix.Corrections && random.IntN(12) == 0; {
			c := fact(random, r.Key)
			made = made.Add(time.Millisecond + upTo(random, 50*time.Hour))
			c.Type, c.Tenant, c.Key, c.Correction, c.CorrectedAt = r.Type, r.Tenant, r.Key, Pick(random,
				"void", "amend"), made
			records = append(records, c)
		}
	}
	return records
}

// Pick returns one of the options.
func Pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest))).Truncate(time.Millisecond)
}

func fact(random *rand.Rand, key string) Record {
	r := Record{
		Type:   Pick(random, "call", "call", "work", "work", "work", "ping"),
		Tenant: Pick(random, "a", "o'brien", "x,y;z", "客户"),
		Key:    key,
		Occurred: Start.Add(upTo(random, 40*time.Minute)).
			Truncate(Pick(random, time.Millisecond, time.Second, time.Minute)),
		Unit:   Pick(random, "second", "second", "byte", ""),
		Region: Pick(random, "eu", "us", ""),
		User:   Pick(random, "u1", "u2", "u3", "u4", "u5", ""),
		Status: Pick(random, "200", "200", "399", "400"),
		Quantity: Pick(random, "1", "0.1", "-3.25", "1.5e3", "0.000000000000000001",
			"999999999999999.999999999999999999", "", "NaN",
			fmt.Sprintf("%d.%02d", random.IntN(1000), random.IntN(100))),
	}
	closes := r.Occurred.Truncate(Window).Add(Window + Lateness)
	r.Arrival = Pick(random, r.Occurred, r.Occurred.Add(upTo(random, Lateness)),
		r.Occurred.Add(upTo(random, Lateness)), r.Occurred.Add(-time.Second),
		r.Occurred.Add(upTo(random, 15*time.Minute)), closes, closes.Add(-time.Millisecond))
	switch random.IntN(60) {
	case 0:
		r.Tenant = ""
	case 1:
		r.Key = ""
	}
	return r
}

func retry(random *rand.Rand, r Record, mix Mix) Record {
	delay := Pick(random, 0, upTo(random, time.Minute), upTo(random, FastHorizon), FastHorizon)
	if mix.OldRetries && random.IntN(3) == 0 {
		delay = Pick(random, FastHorizon+time.Millisecond, upTo(random, FinalHorizon), FinalHorizon,
			FinalHorizon+time.Millisecond)
	}
	r.Arrival = r.Arrival.Add(delay)
	if delay > 0 {
		switch random.IntN(6) {
		case 0, 1:
			r.Occurred = r.Arrival
		case 2:
			r.Region = Pick(random, "eu", "us")
		}
	}
	return r
}
