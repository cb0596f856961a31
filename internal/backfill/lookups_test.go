package backfill_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"tallyline/internal/run"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/geoip"
	"tallyline/schemas/config"
)

// rankAll ranks the meters that have a region by that, and the others by tenant.
func rankAll(c *config.Config, n int) {
	for i := range c.Meters {
		m := &c.Meters[i]
		m.Top = &config.Top{By: "tenant_id", N: n}
		if m.GroupBy != nil {
			m.Top.By = "region"
		}
		m.Detail = map[string]config.Path{"user": {"dimensions", "user"}}
	}
}

func topOf(outcome *model.Outcome, n int) map[model.Key][]string {
	type entry struct {
		key   *string
		value string
	}
	lists := map[model.Key][]entry{}
	byKey := outcome.Regrouped(func(key *model.Key) {
		if key.Dimensions != "{}" {
			key.Tenant = ""
		}
	})
	for key, number := range byKey.Windows() {
		var dimensions struct{ Region *string }
		_ = json.Unmarshal([]byte(key.Dimensions), &dimensions)
		if key.Tenant != "" {
			dimensions.Region = &key.Tenant
		}
		list := model.Key{Meter: key.Meter, When: key.When, Unit: key.Unit}
		lists[list] = append(lists[list], entry{dimensions.Region, number.Value})
	}
	value := func(e entry) *big.Rat { n, _ := new(big.Rat).SetString(e.value); return n }
	key := func(e entry) string { return *cmp.Or(e.key, new("\xff")) }
	top := map[model.Key][]string{}
	for list, entries := range lists {
		slices.SortFunc(entries,
			func(a, b entry) int { return cmp.Or(value(b).Cmp(value(a)), cmp.Compare(key(a), key(b))) })
		for i, e := range entries[:min(n, len(entries))] {
			top[list] = append(top[list], fmt.Sprint(i+1, " ", *cmp.Or(e.key, new("")), " ", e.value))
		}
	}
	return top
}

func equalLookups(t *testing.T, s run.Setup, want *model.Outcome, n int, source string) {
	t.Helper()
	top := map[model.Key][]string{}
	const ranked = "SELECT meter, window_start, unit, rank, key, value, source FROM top_by_window ORDER BY rank"
	for _, r := range fixture.Rows(t, s, ranked) {
		list := model.Key{Meter: r[0], When: r[1], Unit: r[2]}
		top[list] = append(top[list], strings.Join(r[3:6], " "))
		fixture.Equal(t, "source", source, r[6])
	}
	fixture.Equal(t, "top lists", topOf(want, n), top)
	fixture.Equal(t, "windows", want.Windows(), fixture.Windows(t, s, "usage"))
	totals := want.Regrouped(func(key *model.Key) { key.Meter = strings.Replace(key.Meter, "AVG", "total", 1) })
	fixture.Equal(t, "detail", totals.Windows(), fixture.Windows(t, s, windowsFromDetail))
}

// windowsFromDetail computes each meter's windows again from its detail, with a mean's total for the mean.
const windowsFromDetail = `(
	SELECT replace(meter, 'AVG', 'total') AS meter, tenant_id, window_start, dimensions, unit, count(*) AS events,
		CASE meter
			WHEN 'users' THEN count(DISTINCT detail->>'user')::DECIMAL(38, 18)
			WHEN 'MIN' THEN min(value)
			WHEN 'MAX' THEN max(value)
			WHEN 'LATEST' THEN max_by(value, (latest_at, value))
			ELSE sum(value)
		END AS value
	FROM event_detail GROUP BY meter, tenant_id, window_start, dimensions, unit)`

func TestTopListsAndDetailAreTheModels(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, fixture.Everything)
		s := fixture.NewSetup(t, 1+random.IntN(4))
		n := 2 + random.IntN(2)
		dir := fixture.Scattered(t, random, history)
		rankAll(s.Config, n+2)
		replay(t, s, dir)
		rankAll(s.Config, n)
		replay(t, s, dir)
		equalLookups(t, s, model.Fast(history), n, "fast")
		fixture.Backfill(t, s, dir)
		equalLookups(t, s, model.Final(history), n, "final")
	})
}

func TestAddingATopListComputesDaysAgainButMakesNoneStale(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	history := model.History(random, 200, model.Mix{})
	s := fixture.NewSetup(t, 1)
	path := fixture.OneFile(t, history)
	digest := s.Config.Digest()
	fixture.Backfill(t, s, path)
	rankAll(s.Config, 2)
	fixture.Equal(t, "the digest", digest, s.Config.Digest())
	fixture.Equal(t, "stale days", nil,
		fixture.Backfill(t, s, fixture.OneFile(t, []model.Record{call("other", model.Start.AddDate(0, 0, 3))})).Stale)
	fixture.Equal(t, "days", []string{"2026-03-31", "2026-04-01"}, fixture.Backfill(t, s, path).Days)
	fixture.Equal(t, "days the next time", nil, fixture.Backfill(t, s, path).Days)
}

func TestDetailIsKeptForSevenDays(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	now := time.Now().UTC().Truncate(24 * time.Hour).Add(-12 * time.Hour)
	rankAll(s.Config, 1)
	var history []model.Record
	for age := range 10 {
		history = append(history, call(fmt.Sprint(age), now.AddDate(0, 0, -age)))
	}
	path := fixture.OneFile(t, history)
	fixture.Backfill(t, s, path)
	const count = "SELECT count(*) FROM final_detail WHERE meter = 'calls'"
	fixture.Equal(t, "days written", "8", fixture.Rows(t, s, count)[0][0])
	s.Now = func() time.Time { return now.AddDate(0, 0, 4) }
	fixture.Backfill(t, s, path)
	fixture.Equal(t, "days left of the last seven", "4", fixture.Rows(t, s, count+" AND day > current_date - 8")[0][0])
	s.Now = func() time.Time { return now.AddDate(0, 0, 10) }
	fixture.Backfill(t, s, path)
	fixture.Equal(t, "days left in the end", "0", fixture.Rows(t, s, count)[0][0])
	fixture.Equal(t, "usage", "10", fixture.Rows(t, s, "SELECT sum(value) FROM usage WHERE meter = 'calls'")[0][0])
}

func writeCountries(t *testing.T, path string, countries map[string]string) {
	options := mmdbwriter.Options{DatabaseType: "Test-Country", IncludeReservedNetworks: true}
	tree := fixture.Must(mmdbwriter.New(options))(t)
	for network, code := range countries {
		_, parsed, err := net.ParseCIDR(network)
		fixture.Check(t, err)
		fixture.Check(t, tree.Insert(parsed, mmdbtype.Map{"country": mmdbtype.Map{"iso_code": mmdbtype.String(code)}}))
	}
	file := fixture.Must(os.Create(path))(t)
	fixture.Must(tree.WriteTo(file))(t)
	fixture.Check(t, file.Close())
}

func TestCountryComesFromTheAddress(t *testing.T) {
	dir, s := t.TempDir(), fixture.NewSetup(t, 1)
	load := func(countries map[string]string) {
		writeCountries(t, filepath.Join(dir, "c.mmdb"), countries)
		s.Config = fixture.Must(config.Parse("", []byte(`{geoip: {database: c.mmdb, ip: $.ip}, meters: [
			{slug: by_country, eventType: click, aggregation: COUNT, groupBy: {country: $.geoip.country}},
			{slug: all, eventType: click, aggregation: COUNT}]}`)))(t)
		fixture.Check(t, geoip.Pin(s.Config, filepath.Join(dir, "tallyline.yaml")))
	}
	csv := "event_id,event_type,tenant_id,occurred_at,ip\n"
	addresses := []string{
		"198.51.100.7", "198.51.100.9:443", "::ffff:198.51.100.1",
		"2001:db8::1", "[2001:db8::2]:80",
		"192.0.2.1", "unknown", "",
	}
	for i, ip := range addresses {
		csv += fmt.Sprintf("%d,click,a,2026-03-12T08:00:00Z,%s\n", i, ip)
	}
	path := filepath.Join(dir, "clicks.csv")
	fixture.Check(t, os.WriteFile(path, []byte(csv), 0o666))
	const sql = "SELECT dimensions->>'country', value FROM usage WHERE meter = 'by_country' ORDER BY 1"

	load(map[string]string{"198.51.100.0/24": "DE", "2001:db8::/32": "JP"})
	fixture.Backfill(t, s, path)
	fixture.Equal(t, "countries", [][]string{{"DE", "3"}, {"JP", "2"}, {"", "3"}}, fixture.Rows(t, s, sql))

	all := s.Config.Definition(&s.Config.Meters[1])
	load(map[string]string{"192.0.2.0/24": "BR"})
	fixture.Backfill(t, s, path)
	fixture.Equal(t, "countries by a new database", [][]string{{"BR", "1"}, {"", "7"}}, fixture.Rows(t, s, sql))
	fixture.Equal(t, "the other meter's definition", all, s.Config.Definition(&s.Config.Meters[1]))
}
