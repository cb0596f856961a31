package settle_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/internal/testkit/fixture"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear"
)

var newYear = calendar.DayOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

func documentLine(kind, id, party string, date calendar.Day, amount, version int) string {
	return fmt.Sprintf(`{"kind":%q,"id":%q,"party_id":%q,"date":%q,"amount":%d,"currency":"USD","version":%d}`,
		kind, id, party, date, amount, version)
}

// requireCleared has the warehouse's own documents and results compared, with no index.
func requireCleared(t *testing.T, s run.Setup, asOf calendar.Day) {
	t.Helper()
	full := fixture.Must(settle.Run(t.Context(), s, settle.Options{AsOf: asOf, Rebuild: true, DryRun: true}))(t)
	fixture.Equal(t, "what clearing everything again changes", clear.Effect{}, full.Effect)
}

func indexOf(s run.Setup) string { return filepath.Join(s.Warehouse.Location(), "settle-index") }

func TestAStartClearsOnlyThePartiesThatTheCalendarChanges(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		const parties = 300
		version := 0
		changes := func(n int) (lines []string) {
			for range n {
				version++
				kind := []string{"bill", "payment"}[random.IntN(2)]
				id := fmt.Sprint(random.IntN(400))
				party := fmt.Sprint("p", random.IntN(parties))
				date := newYear + calendar.Day(random.IntN(200))
				lines = append(lines, documentLine(kind, id, party, date, random.IntN(100)-10, version))
			}
			return lines
		}
		s, o := fixture.SettleSetup(t, 1+random.IntN(3))
		o.AsOf = newYear + 70
		settleFile(t, s, o, changes(900)...)
		topic := fixture.NewTopic(t)
		o.Archive = t.TempDir()
		// The third step passes the end of a month.
		for _, days := range []int{0, 1 + random.IntN(15), 21 + random.IntN(20), 1} {
			o.AsOf += calendar.Day(days)
			opening := followUntil(t, s, o, topic, 0, changes(30), changes(30)).Opening
			tooMany := days == 0 && opening.Behind > 0 || opening.Behind > parties*2/3
			tooFew := days > 20 && opening.Behind == 0
			if opening.Census != nil || tooMany || tooFew {
				t.Fatalf("%d days on, the start had %d parties to clear, and the census %v", days,
					opening.Behind, opening.Census)
			}
			requireCleared(t, s, o.AsOf)
		}
		o.AsOf += 30
		settleFile(t, s, o, changes(30)...)
		requireCleared(t, s, o.AsOf)
	})
}

func TestChangesPassPartiesThatAreBehind(t *testing.T) {
	for _, interrupt := range []bool{false, true} {
		s, o := fixture.SettleSetup(t, 2)
		var bills []string
		for i := range 150 { // with ids so long that a hundred parties fill a tick
			id := fmt.Sprint(i, strings.Repeat("x", 70_000))
			bills = append(bills, documentLine("bill", id, fmt.Sprintf("p%03d", i), newYear+1, 10, 1))
		}
		o.AsOf = newYear
		settleFile(t, s, o, bills...)
		topic := fixture.NewTopic(t)
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		o.AsOf, o.Archive = newYear+1, t.TempDir()
		archiveChanges(t, o.Archive, time.Now(), documentLine("payment", "1", "p149", newYear, 4, 1))
		whenShown := -1
		following := o
		following.Subscription = demo.Subscription
		following.Watch = func(status *settle.Summary) {
			if status.Applications == 1 && whenShown < 0 {
				whenShown = status.Behind
			}
			if status.State == tables.Running && (interrupt && whenShown >= 0 || status.Behind == 0) {
				stop()
			}
		}
		stopped := fixture.Must(settle.Run(ctx, s, following))(t)
		fixture.Equal(t, "parties behind when the payment showed", 49, whenShown)

		// Nothing records which parties an interrupted stream has left behind, so the next start clears all.
		opening := followUntil(t, s, o, topic, 0).Opening
		fixture.Equal(t, "whether all were cleared again", stopped.Behind > 0, opening.Census != nil)
		fixture.Equal(t, "parties changed at the next start", int64(stopped.Behind), opening.PartiesChanged)
		requireRows(t, s, "SELECT count(*), sum(open_amount) FROM arrears", row{"150", "1496"})
		requireCleared(t, s, o.AsOf)
	}
}

func TestAnIndexThatDoesNotFitChangesNoNumber(t *testing.T) {
	restore := func(t *testing.T, dir, copied string) {
		fixture.Check(t, os.RemoveAll(dir))
		fixture.Check(t, os.CopyFS(dir, os.DirFS(copied)))
	}
	overwrite := func(pattern string) func(*testing.T, run.Setup, string) {
		return func(t *testing.T, s run.Setup, _ string) {
			for _, path := range fixture.Must(filepath.Glob(filepath.Join(indexOf(s), pattern)))(t) {
				fixture.Check(t, os.WriteFile(path, make([]byte, fixture.Must(os.Stat(path))(t).Size()), 0o666))
			}
		}
	}
	for name, spoil := range map[string]func(t *testing.T, s run.Setup, earlier string){
		"gone":             func(t *testing.T, s run.Setup, _ string) { fixture.Check(t, os.RemoveAll(indexOf(s))) },
		"damaged layers":   overwrite("*.parcels"),
		"damaged manifest": overwrite("manifest"),
		"behind the warehouse": func(t *testing.T, s run.Setup, earlier string) {
			restore(t, indexOf(s), filepath.Join(earlier, "settle-index"))
		},
		"ahead of the warehouse": func(t *testing.T, s run.Setup, earlier string) {
			restore(t, filepath.Join(s.Warehouse.Location(), "commits"), filepath.Join(earlier, "commits"))
		},
		"of the config before the last": func(t *testing.T, s run.Setup, earlier string) {
			other := *s.Config
			other.Settlement.MatchOn = "currency"
			s.Config = &other
			fixture.Must(settle.Run(t.Context(), s, settle.Options{AsOf: newYear}))(t)
			restore(t, indexOf(s), filepath.Join(earlier, "settle-index"))
		},
	} {
		for _, source := range []string{"file", "stream"} {
			t.Run(name+", then a "+source, func(t *testing.T) {
				s, o := fixture.SettleSetup(t, 1)
				o.AsOf = newYear
				settleFile(t, s, o,
					documentLine("bill", strings.Repeat("long enough for a file", 50), "a", newYear, 10, 1))
				earlier := t.TempDir()
				restore(t, earlier, s.Warehouse.Location())
				settleFile(t, s, o, documentLine("payment", "1", "a", newYear, 3, 1))
				spoil(t, s, earlier)
				changes := []string{
					documentLine("payment", "1", "a", newYear, 3, 1),
					documentLine("payment", "2", "a", newYear, 5, 1),
				}
				o.Archive = t.TempDir()
				if source == "file" {
					settleFile(t, s, o, changes...)
				} else {
					archiveChanges(t, o.Archive, time.Now(), changes...)
					followUntil(t, s, o, fixture.NewTopic(t), len(changes))
				}
				requireRows(t, s, "SELECT party, open_amount FROM arrears", row{"a", "2"})
				requireRows(t, s, "SELECT sum(IF(action = 'apply', amount, -amount)) FROM settlement_entries",
					row{"8"})
			})
		}
	}
}

func TestAStartListsTheProblemsThatRemain(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	settleFile(t, s, o, documentLine("bill", "1", "a", newYear, 10, 1), documentLine("bill", "2", "a", newYear, 10, 1))
	topic := fixture.NewTopic(t)
	o.Archive = t.TempDir()
	followUntil(t, s, o, topic, 0,
		[]string{documentLine("bill", "1", "a", newYear, 11, 1), documentLine("bill", "2", "a", newYear, 11, 1)},
		[]string{documentLine("bill", "1", "a", newYear, 12, 2)})
	fixture.Equal(t, "the census", nil, followUntil(t, s, o, topic, 0).Opening.Census)
	requireRows(t, s, "SELECT position FROM rejects", row{"bill 2"})
}

func TestAStreamStartsWithoutItsIndexThoughMostDocumentsHaveNoKey(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	s.Config.Settlement.MatchOn = "team"
	o.AsOf = newYear
	o.Archive = t.TempDir()
	o.MaxRejectRate = 0.5
	topic := fixture.NewTopic(t)
	followUntil(t, s, o, topic, 0, []string{documentLine("bill", "b", "p", newYear, 1000, 1)})
	fixture.Check(t, os.RemoveAll(indexOf(s)))
	fixture.Equal(t, "documents without a key", 1, followUntil(t, s, o, topic, 0).Opening.Unkeyed)
}

// meddling is Prism, after something has happened between a job's launch and its start.
type meddling struct {
	runner.Prism
	meanwhile func()
}

func (m meddling) Run(ctx context.Context, name string, p *beam.Pipeline) error {
	m.meanwhile()
	return m.Prism.Run(ctx, name, p)
}

// A writer that has lost its lock on BigQuery may still save its index, in the folder that its successor uses.
func TestWorkersReadOnlyTheIndexThatTheLauncherChecked(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf = newYear
	settleFile(t, s, o, documentLine("bill", "1", "a", newYear, 10, 1))
	earlier := t.TempDir()
	fixture.Check(t, os.CopyFS(earlier, os.DirFS(indexOf(s))))
	settleFile(t, s, o, documentLine("payment", "1", "a", newYear, 7, 1))

	s.Runner = meddling{meanwhile: sync.OnceFunc(func() {
		fixture.Check(t, os.RemoveAll(indexOf(s)))
		fixture.Check(t, os.CopyFS(indexOf(s), os.DirFS(earlier)))
	})}
	settleFile(t, s, o, documentLine("payment", "2", "a", newYear, 5, 1))
	requireRows(t, s, "SELECT credit_id, amount FROM allocations ORDER BY 1",
		row{"1", "7"}, row{"2", "3"})
}
