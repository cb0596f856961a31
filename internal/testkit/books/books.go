// Package books makes up histories of settlement documents, and says what they must come to. It shares
// no code with the product: it counts in cents, and lays bills and credits side by side cent by cent.
package books

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
)

// Config reads what History makes, as of AsOf.
const (
	Config = `
meters: [{slug: calls, eventType: call, aggregation: COUNT}]
settlement:
  servers: [old, new]
  ineligible: {invoice: [paid], payment: [verified]}
`
	AsOf = "2026-06-15"
)

// Document is one state of a document.
type Document struct {
	Kind, ID, Party, Date, Currency, Status string
	Cents, TaxPercent                       int64
}

// json takes any further members, each after a comma.
func (d *Document) json(more string) string {
	if d == nil {
		return "null"
	}
	const format = `{"kind":%q,"id":%q,"party_id":%q,"date":%q,"currency":%q,"status":%q,` +
		`"amount":"%de-2","tax_rate":"%d%%"%s}`
	return fmt.Sprintf(format, d.Kind, d.ID, d.Party, d.Date, d.Currency, d.Status, d.Cents, d.TaxPercent, more)
}

// History returns changes in order, and the documents that they leave. A third of the documents go by
// a version column, a third by Canal's messages with one, and a third by Debezium's across a failover.
func History(random *rand.Rand, changes int) (records []string, current []Document) {
	documents := make([]*Document, changes/3)
	for step := range changes {
		i := random.IntN(len(documents))
		before := documents[i]
		after := randomState(random, i)
		operation := "UPDATE"
		if before != nil && i%3 > 0 && random.IntN(4) == 0 {
			after = nil
			operation = "DELETE"
		}
		documents[i] = after
		version := fmt.Sprint(`,"version":`, step)
		switch i % 3 {
		case 0:
			records = append(records, after.json(version))
		case 1:
			row := cmp.Or(after, before).json(version)
			records = append(records, fmt.Sprintf(`{"isDdl":false,"type":%q,"table":"t","data":[%s]}`, operation, row))
		default:
			records = append(records, fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":%s}`,
				strings.ToLower(operation[:1]), before.json(""), after.json(""), binlogPlace(step, changes)))
		}
	}
	for _, d := range documents {
		if d != nil {
			current = append(current, *d)
		}
	}
	return records, current
}

// randomState returns a state of the ith document. Documents of different kinds share their ids.
func randomState(random *rand.Rand, i int) *Document {
	d := &Document{
		Kind:       []string{"bill", "bill", "invoice", "payment"}[i%4],
		ID:         fmt.Sprint(i/2%2, "-", i/4),
		Party:      fmt.Sprint("p", random.IntN(1+random.IntN(8))),
		Date:       fmt.Sprintf("2026-0%d-%d", 1+random.IntN(6), model.Pick(random, 10, 15, 16)),
		Currency:   model.Pick(random, "CNY", "CNY", "USD"),
		Status:     model.Pick(random, "", "", "", "", "", "verified", "paid", "void"),
		Cents:      random.Int64N(300) - 25,
		TaxPercent: model.Pick[int64](random, 0, 3, 6, 13),
	}
	if d.Kind == "bill" {
		d.ID = fmt.Sprint(i%2, "-", i/4)
	}
	return d
}

// binlogPlace returns Debezium's source of a change. Halfway, a new server begins its numbers anew.
func binlogPlace(step, changes int) string {
	server := 2 * step / changes
	n := step % (changes / 2)
	return fmt.Sprintf(`{"table":"t","server_id":%d,"gtid":"%s:%d","file":"bin.%d","pos":%d}`,
		server+1, []string{"old", "new"}[server], n+1, n/7, n%7)
}

// Shuffled repeats some records, and returns all in no order.
func Shuffled(random *rand.Rand, records []string) []string {
	records = slices.Clone(records)
	for range len(records) / 3 {
		records = append(records, model.Pick(random, records...))
	}
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	return records
}

// account is a party's documents in one currency, oldest first.
type account struct {
	bills []Document
	// cents has each credit once for each of its cents.
	cents   []Document
	refunds int
}

func (a *account) add(d Document) {
	eligible := map[string]string{"invoice": "verified", "payment": "paid"}
	switch {
	case d.Date > AsOf:
	case d.Kind == "bill" && d.Cents >= 0:
		a.bills = append(a.bills, d)
	case d.Kind == "bill" && d.Status != "void":
		a.cents = append(a.cents, slices.Repeat([]Document{d}, int(-d.Cents))...)
	case d.Status != "" && d.Status != eligible[d.Kind]:
	case d.Cents < 0:
		a.refunds -= int(d.Cents)
	default:
		a.cents = append(a.cents, slices.Repeat([]Document{d}, int(d.Cents))...)
	}
}

// allocate returns the rows of the account's allocations, and adds what stays open of each bill.
func (a *account) allocate(open map[Document]int64) (rows []string) {
	cents := a.cents[:max(0, len(a.cents)-a.refunds)]
	for _, bill := range a.bills {
		open[bill] = bill.Cents
		shares := map[Document]int64{}
		for bill.Status != "void" && open[bill] > 0 && len(cents) > 0 {
			open[bill]--
			shares[cents[0]]++
			cents = cents[1:]
		}
		for credit, n := range shares {
			tax := taxDifference(n, bill, credit)
			row := fmt.Sprintln("allocation", bill.Party, bill.Currency, bill.ID, credit.Kind, credit.ID, n, tax)
			rows = append(rows, row)
		}
	}
	return rows
}

// Expected returns the rows that Actual must find.
func Expected(current []Document) (rows []string) {
	current = slices.SortedFunc(slices.Values(current), func(a, b Document) int {
		return cmp.Or(cmp.Compare(a.Date, b.Date), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Kind, b.Kind))
	})
	accounts := map[string]*account{}
	for _, d := range current {
		name := d.Party + " " + d.Currency
		if accounts[name] == nil {
			accounts[name] = new(account)
		}
		accounts[name].add(d)
	}
	open := map[Document]int64{}
	for _, a := range accounts {
		rows = append(rows, a.allocate(open)...)
	}
	blocked := map[string]bool{}
	for bill, cents := range open {
		if bill.Status != "void" && cents > 0 && bill.Date < "2026-04" {
			blocked[bill.Party] = true
		}
	}
	for bill, cents := range open {
		payable := bill.Status != "void" && (cents == 0 || !blocked[bill.Party])
		rows = append(rows, fmt.Sprintln("bill", bill.Party, bill.Currency, bill.ID, cents, payable))
	}
	return slices.Sorted(slices.Values(rows))
}

// taxDifference searches for the nearest whole number of cents, and takes the even one of two.
func taxDifference(cents int64, bill, credit Document) int64 {
	if credit.Kind != "invoice" {
		return 0
	}
	tax := func(d Document) *big.Rat { return big.NewRat(cents*d.TaxPercent, 100+d.TaxPercent) }
	exact := new(big.Rat).Sub(tax(bill), tax(credit))
	for n := -cents; ; n++ {
		distance := new(big.Rat).Sub(exact, big.NewRat(n, 1))
		side := distance.Abs(distance).Cmp(big.NewRat(1, 2))
		if side < 0 || side == 0 && n%2 == 0 {
			return n
		}
	}
}

const actualRows = `
WITH netted AS (
	SELECT party, currency, bill_id, credit_kind, credit_id,
		SUM(IF(action = 'apply', amount, -amount)) AS amount,
		SUM(IF(action = 'apply', tax_difference, -tax_difference)) AS tax_difference
	FROM settlement_entries GROUP BY 1, 2, 3, 4, 5
), net AS (SELECT * FROM netted WHERE amount <> 0 OR tax_difference <> 0)
SELECT concat('allocation ', party, ' ', currency, ' ', bill_id, ' ', credit_kind, ' ', credit_id, ' ',
	CAST(CAST(amount * 100 AS INT64) AS STRING), ' ', CAST(CAST(tax_difference * 100 AS INT64) AS STRING))
FROM net
UNION ALL
SELECT concat('bill ', party, ' ', currency, ' ', bill_id, ' ',
	CAST(CAST(open_amount * 100 AS INT64) AS STRING), ' ', CAST(payable AS STRING))
FROM bill_status
UNION ALL
SELECT concat('entries do not net to allocations for ', party)
FROM net AS n
FULL JOIN allocations AS a USING (party, currency, bill_id, credit_kind, credit_id, amount, tax_difference)
WHERE n.amount IS NULL OR a.amount IS NULL
UNION ALL
SELECT concat('arrears are not the open bills of ', party) FROM arrears AS a
WHERE open_amount <> (
	SELECT COALESCE(SUM(open_amount), 0) FROM bill_status AS b
	WHERE b.party = a.party AND b.currency = a.currency AND NOT held
)`

// Actual returns what the entries net to and the bills' states. It adds a row for any allocation
// or arrears that disagree with those.
func Actual(ctx context.Context, house warehouse.Warehouse) (rows []string, err error) {
	found, err := model.Rows(ctx, house, actualRows)
	for _, row := range found {
		rows = append(rows, row[0]+"\n")
	}
	return slices.Sorted(slices.Values(rows)), err
}
