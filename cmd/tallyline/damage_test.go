//go:build cgo

package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"tallyline/internal/testkit/apitest"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
)

var (
	harmSeed = flag.Uint64("harm.seed", 1, "the seed that chooses harms and commands")
	harmAll  = flag.Bool("harm.all", false, "try every command after every harm of every file")
)

var harms = []string{"delete", "cut", "flip"}

func harm(how, path string, random *rand.Rand) error {
	if how == "delete" {
		return os.RemoveAll(path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if how == "cut" { // by more than the end of a line
		return os.WriteFile(path, content[:random.IntN(max(1, len(content)-1))], 0o666)
	}
	at := random.IntN(len(content))
	content[at] ^= 1 << random.IntN(8)
	return os.WriteFile(path, content, 0o666)
}

// harm delete|cut|flip GLOB harms what matches, and sets $HARMED to the first name.
func harmCommand(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[1]))
	ts.Check(err)
	if len(paths) == 0 {
		ts.Fatalf("nothing matches %s", args[1])
	}
	for _, path := range paths {
		ts.Check(harm(args[0], path, rand.New(rand.NewPCG(1, 0))))
	}
	ts.Setenv("HARMED", filepath.Base(paths[0]))
}

func TestDamage(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: withOutputChecks(t, "../../testdata/damage"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":  exits,
			"harm":   harmCommand,
			"run-id": runID,
		},
	})
}

// trial is a command that may write, and then one that prints numbers. Either may be absent.
type trial struct{ first, then []string }

func words(command string) []string { return strings.Fields(command) }

func rowsOf(columns, view string) []string {
	return []string{"query", fmt.Sprintf("SELECT %s FROM %s ORDER BY ALL", columns, view)}
}

var (
	monthlyUsage = rowsOf("meter, tenant_id, period, dimensions, value, source", "usage_monthly")
	statements   = rowsOf("period, for_period, tenant_id, meter, quantity, amount", "statement_lines")
	bills        = rowsOf("bill_id, cleared, open_amount", "bill_status")

	reads = []trial{
		{then: monthlyUsage}, {then: statements}, {then: bills},
		{then: rowsOf("bill_id, credit_id, action, amount", "settlement_entries")},
		{then: rowsOf("position, raw", "rejects")},
		{then: rowsOf("tenant_id, occurred_at", "late_events")},
		{then: rowsOf("meter, tenant_id, cause", "divergence")},
		{then: words("usage --meter users --period 2026-03")},
		{then: words("top --meter tokens --period 2026-03")},
		{then: words("serve usage?meter=tokens&from=2026-03-01&to=2026-04-01")},
		{then: words("serve statements/lines")},
	}
	warehouseWrites = []trial{
		{words("close --period 2026-04 --accept rejects"), statements},
		{words("backfill --input march.csv --input late.csv"), monthlyUsage},
		{words("reconcile"), rowsOf("meter, tenant_id, fast_value, final_value, cause", "divergence")},
		{words("settle --statements --input more-payments.csv --as-of 2026-05-31"), bills},
		{then: words("explain --meter tokens --tenant acme --period 2026-03")},
	}
	archiveReads = []trial{
		{words("backfill --input may --period 2026-05"), monthlyUsage},
		{words("backfill --input may"), monthlyUsage},
	}
)

// varying matches what differs between two runs of a command.
var varying = regexp.MustCompile(`"(as_of|generated_at|elapsed\w*)": ?[^,}]+|-\d{6}-\w{4}`)

// runHere runs a command in this process. `serve CALL` starts a server, and makes one call.
func runHere(t *testing.T, args []string) (output string, ok bool) {
	if args[0] == "serve" {
		return serveOnce(t, args[1])
	}
	var stdout, stderr bytes.Buffer
	code := execute(t.Context(), args, &stdout, &stderr)
	notice.SendTo(os.Stderr)
	if code != exitDone {
		return stdout.String() + stderr.String(), false
	}
	return stdout.String(), true
}

func serveOnce(t *testing.T, call string) (output string, ok bool) {
	flags := newServeFlags()
	flags.config = "tallyline.yaml"
	flags.warehouse = "tallyline-warehouse"
	flags.address = "127.0.0.1:0"
	server, err := flags.open()
	if err != nil {
		return err.Error(), false
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.run(ctx) }()
	status, body := apitest.Get(t, server.url(), call)
	http.DefaultClient.CloseIdleConnections()
	stop()
	fixture.Check(t, <-served)
	return string(body), status == http.StatusOK
}

func (tr trial) run(t *testing.T) (output string, ok bool) {
	if tr.first != nil {
		output, ok = runHere(t, tr.first)
		if !ok {
			return output, false
		}
	}
	output, ok = runHere(t, tr.then)
	return varying.ReplaceAllString(output, ""), ok
}

func (tr trial) String() string { return strings.Join(slices.Concat(tr.first, tr.then), " ") }

// archiveDay adds two segments to the archive of May: an event, and the end of its day.
func archiveDay(t *testing.T, day int) *archive.Archive {
	a := fixture.Must(archive.Create("may"))(t)
	at := time.Date(2026, 5, day, 8, 0, 0, 0, time.UTC)
	event := fmt.Sprintf(`{"event_type":"call","tenant_id":"acme","event_id":"may-%d","occurred_at":%q,"quantity":1}`,
		day, at.Format(time.RFC3339))
	message := files.Message{ID: fmt.Sprint(day), PublishTime: at, Data: []byte(event)}
	head := fixture.Must(a.Head())(t)
	head = fixture.Must(a.Append(head, at.UnixNano(), []files.Message{message}))(t)
	fixture.Must(a.Append(head, at.Add(20*time.Hour).UnixNano(), nil))(t)
	return a
}

// lastSealed stays in the journal, as a copy that nothing reads.
const lastSealed = "may/journal/000000000006.avro"

// makeSite fills the working folder. Its warehouse has runs of every kind, live files, a closed month
// with a late event, and a month that is ready to close.
func makeSite(t *testing.T, firstRelease string) {
	fixture.Check(t, os.CopyFS(".", os.DirFS(firstRelease)))
	fixture.Check(t, os.Rename("warehouse", "tallyline-warehouse"))
	for name, text := range map[string]string{
		"late.csv": "event_type,tenant_id,event_id,occurred_at,quantity\n" +
			"call,bolt,late,2026-03-12T09:00:00Z,2\n",
		"more-payments.csv": "kind,id,party_id,date,amount,currency,version\n" +
			"payment,P-9,bolt,2026-04-12,3,USD,1\n",
	} {
		fixture.Check(t, os.WriteFile(name, []byte(text), 0o666))
	}
	for day := 1; day <= 3; day++ {
		fixture.Must(archiveDay(t, day).Seal())(t)
	}
	for _, command := range []string{
		"backfill --input march.csv --input late.csv",
		"backfill --input archive --period 2026-04",
		"backfill --input may --day 2026-05-01",
		"reconcile",
		"settle --statements --as-of 2026-05-31",
		"verify --archive may",
	} {
		if output, ok := runHere(t, words(command)); !ok {
			t.Fatalf("%s: %s", command, output)
		}
	}
	archiveDay(t, 4) // which is not sealed yet
}

// storedFiles returns those under a folder that have content, but for the notes on who holds a lock.
func storedFiles(t *testing.T, dir string) (paths []string) {
	fixture.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && fixture.Must(entry.Info())(t).Size() > 0 && filepath.Ext(path) != ".holder" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// harmedSite is the working folder, and what each trial prints there when nothing is harmed.
type harmedSite struct {
	whole string // a copy
	right map[string]string
}

func (s *harmedSite) restore(t *testing.T) {
	for _, dir := range []string{"tallyline-warehouse", "may"} {
		fixture.Check(t, os.RemoveAll(dir))
		fixture.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(s.whole, dir))))
	}
}

// learn notes what a trial prints when nothing is harmed.
func (s *harmedSite) learn(t *testing.T, tr trial) {
	output, ok := tr.run(t)
	if !ok {
		t.Errorf("%s fails without harm: %s", tr, output)
	}
	s.right[tr.String()] = output
	if tr.first != nil {
		s.restore(t)
	}
}

func expectVerifyToName(t *testing.T, how, path string) {
	inArchive := strings.HasPrefix(path, "may")
	isCopy := path == lastSealed || strings.Contains(path, "index") || inArchive && strings.Contains(path, "manifest")
	if isCopy {
		return
	}
	command, name := "verify", path
	if inArchive {
		command = "verify --archive may"
		name = "Damaged: "
	}
	if output, _ := runHere(t, words(command)); !strings.Contains(output, name) {
		t.Errorf("after %s of %s, verify does not show it:\n%s", how, path, output)
	}
}

// try harms a file, and runs some trials. Then it puts all back.
func (s *harmedSite) try(t *testing.T, how, path string, trials []trial, random *rand.Rand) {
	fixture.Check(t, harm(how, path, random))
	harmed, err := os.ReadFile(path)
	expectVerifyToName(t, how, path)
	for _, tr := range trials {
		if got, ok := tr.run(t); ok && got != s.right[tr.String()] {
			t.Errorf("after %s of %s, %s gives\n%s\nand not\n%s", how, path, tr, got, s.right[tr.String()])
		}
		if tr.first == nil {
			continue
		}
		s.restore(t)
		if err == nil {
			fixture.Check(t, os.WriteFile(path, harmed, 0o666))
		} else {
			fixture.Check(t, os.Remove(path))
		}
	}
	fixture.Check(t, os.WriteFile(path, fixture.Must(os.ReadFile(filepath.Join(s.whole, path)))(t), 0o666))
}

// Each file is harmed in each way, and verify must name it. Unless -harm.all is given, only a sample
// of the other commands follows.
func TestAnyHarmGivesTheRightAnswerOrAnError(t *testing.T) {
	t.Setenv(tokenVariable, "")
	firstRelease := fixture.Must(filepath.Abs("../../testdata/format-1/site"))(t)
	site := &harmedSite{whole: t.TempDir(), right: map[string]string{}}
	t.Chdir(t.TempDir())
	makeSite(t, firstRelease)
	fixture.Check(t, os.CopyFS(site.whole, os.DirFS(".")))
	for _, tr := range slices.Concat(reads, warehouseWrites, archiveReads) {
		site.learn(t, tr)
	}

	random := rand.New(rand.NewPCG(*harmSeed, 0))
	sample := func(trials []trial, share float64) []trial {
		skip := func(trial) bool { return !*harmAll && random.Float64() >= share }
		return slices.DeleteFunc(slices.Clone(trials), skip)
	}
	for _, path := range storedFiles(t, "tallyline-warehouse") {
		for _, how := range harms {
			site.try(t, how, path, slices.Concat(sample(reads, 0.04), sample(warehouseWrites, 0.02)), random)
		}
	}
	for _, path := range storedFiles(t, "may") {
		for _, how := range harms {
			site.try(t, how, path, sample(archiveReads, 0.5), random)
		}
	}
}
