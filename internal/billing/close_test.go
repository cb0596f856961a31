package billing_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/billing"
	"tallyline/internal/run"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/schemas/config"
)

// priced has one price for each meter and unit, for all regions together.
func priced(t *testing.T, amount string) *config.Config {
	text := model.Config + "prices:\n"
	for _, meter := range []string{"calls", "users", "SUM", "MIN", "MAX", "AVG", "LATEST"} {
		for _, unit := range []string{"unit: second, ", "unit: byte, ", ""} {
			text += fmt.Sprintf("  - {meter: %s, %samount: %s, per: 7, currency: USD}\n", meter, unit, amount)
		}
	}
	return fixture.Must(config.Parse("", []byte(text)))(t)
}

// closeTwiceAtOnce closes a month from two goroutines, of which one must find it closed.
func closeTwiceAtOnce(t *testing.T, s run.Setup, period string) {
	s.Waiting = func(string) {}
	options := billing.Options{Period: period, Accept: []billing.Risk{billing.Rejects}}
	var closes sync.WaitGroup
	for range 2 {
		closes.Go(func() {
			if _, err := billing.Close(t.Context(), s, options); err != nil {
				t.Error(err)
			}
		})
	}
	closes.Wait()
}

func TestLinesAndAdjustmentsAddUpToFinalUsageAndNeverChange(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 400, fixture.Everything)
		s := fixture.NewSetup(t, 1)
		random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
		var paths []string
		var frozen [][]string
		prices := map[string]*big.Rat{}
		for month, given := 3, 0; month <= 6; month++ {
			period := fmt.Sprint("2026-0", month)
			next := min(given+1+random.IntN(len(history)/2), len(history))
			paths = append(paths, fixture.OneFile(t, history[given:next]))
			given = next
			amount := fmt.Sprint(1+random.IntN(9), ".35") // prices change, but not for a closed month
			s.Config = priced(t, amount)
			prices[period] = new(big.Rat).Quo(fixture.Rat(amount), big.NewRat(7, 1))
			span := s.Config.Calendar().Month(time.Date(2026, time.Month(month), 1, 0, 0, 0, 0, time.UTC))
			wholeMonth := backfill.Options{Input: fixture.InputOf(t, paths...), Range: span}
			fixture.Must(backfill.Run(t.Context(), s, wholeMonth))(t)
			fixture.Backfill(t, s, paths...)
			closeTwiceAtOnce(t, s, period)

			earlier := fixture.Rows(t, s, "SELECT * FROM statement_lines WHERE period < '"+period+"' ORDER BY ALL")
			fixture.Equal(t, "earlier lines", frozen, earlier)
			frozen = fixture.Rows(t, s, "SELECT * FROM statement_lines ORDER BY ALL")
			closes := fixture.Rows(t, s, "SELECT count(*) FROM runs WHERE kind = 'close'")
			fixture.Equal(t, "closes", fmt.Sprint(month-2), closes[0][0])
			fixture.Equal(t, "billed by "+period, owed(history[:given], prices), billed(t, s))
		}
		if !slices.ContainsFunc(frozen, func(line []string) bool { return line[5] == "adjustment" }) {
			t.Error("the history had no adjustment")
		}
	})
}

// owed returns the quantity and the amount that the model expects on each line.
func owed(history []model.Record, prices map[string]*big.Rat) map[model.Key][2]string {
	lines := map[model.Key][2]string{}
	for key, number := range model.Final(history).Ungrouped().Periods("2006-01") {
		price := prices[key.When]
		if price != nil && number.Value != "0" {
			amount := new(big.Rat).Mul(fixture.Rat(number.Value), price)
			lines[key] = [2]string{number.Value, model.Spell(model.Round(amount, 2))}
		}
	}
	return lines
}

// billed adds up the usage lines and their adjustments.
func billed(t *testing.T, s run.Setup) map[model.Key][2]string {
	lines := map[model.Key][2]string{}
	const totals = `SELECT meter, tenant_id, for_period, dimensions, unit, sum(quantity), sum(amount)
		FROM statement_lines GROUP BY ALL`
	for _, r := range fixture.Rows(t, s, totals) {
		if r[5] != "0" || r[6] != "0" {
			key := model.Key{Meter: r[0], Tenant: r[1], When: r[2], Dimensions: r[3], Unit: r[4]}
			lines[key] = [2]string{r[5], r[6]}
		}
	}
	return lines
}
