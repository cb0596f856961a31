//go:build integration

package dashboard

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	workMeter  = "meters:\n  - {slug: work, eventType: work, aggregation: SUM, valueProperty: $.quantity}\n"
	callsMeter = "  - {slug: calls, eventType: call, aggregation: COUNT}\n"
)

func TestAClickActsOnTheFilterJustTyped(t *testing.T) {
	t.Parallel()
	s := newSite(newBrowser(t), workMeter)
	s.write("events.jsonl",
		event("work", "Zoë", "2026-03-12T08:00:00Z", 3, "s"),
		event("work", "acme", "2026-03-12T08:00:00Z", 40, "s"))
	s.run("backfill --input events.jsonl")
	const day = "from=2026-03-12&to=2026-03-13"
	typeAndPress := func(page, tenant, target string) {
		s.open(page)
		s.shows()
		act(s.browser, chromedp.SendKeys(chromedp.CSS(`[name=tenant]`), tenant))
		s.hang(func() { s.press(target)() })
	}

	s.keepDownloads()
	typeAndPress("top?"+day, "Zoë", "#content button")
	name, text := s.downloaded()
	if want := "top_tenant-Zoë_meter-work_from-2026-03-12_to-2026-03-13_n-25.csv"; name != want {
		t.Errorf("the file is %s, and not %s", name, want)
	}
	if want := "\ufeffrank,key,unit,value,events,source\n1,Zoë,s,3,1,final\n"; text != want {
		t.Errorf("the file holds %q, and not %q", text, want)
	}

	typeAndPress("top?"+day, "nobody", "#content button")
	s.shows("There is no file")

	typeAndPress("usage?"+day, "acme", ".chart a")
	s.shows("40 s 2026-03-12 08:00 to 09:00")

	// A slow click, during which the server answers.
	s.open("usage?" + day)
	s.shows("43 s")
	act(s.browser, chromedp.SendKeys(chromedp.CSS(`[name=tenant]`), "Zoë"))
	release := s.press(".chart a")
	s.until("the filter", func() bool { return strings.Contains(act(s.browser, chromedp.Location()), "tenant=Zo") })
	release()
	s.shows("3 s 2026-03-12 08:00 to 09:00")
}

func TestPartDaysAndEveryUnitShow(t *testing.T) {
	t.Parallel()
	s := newSite(newBrowser(t), workMeter)
	day := time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly)
	s.write("streamed.jsonl",
		event("work", "acme", day+"T09:00:00Z", 5, "s"),
		event("work", "acme", day+"T09:01:00Z", 700, "ms"))
	s.write("others.jsonl",
		event("work", "acme", day+"T09:01:30Z", 1, "s"),
		event("work", "acme", day+"T15:00:00Z", 20, "s"))
	s.run("stream --replay streamed.jsonl", "backfill --input streamed.jsonl --input others.jsonl")
	s.shows("26 s work", "700 ms work")
	s.fits("units")

	// Of the 21 s that the stream lacks, 20 are of a window that it did not cover.
	s.open("usage?last=7d&by=day")
	s.shows(day + " 26 s final 3 5 in the 2 min that both cover +1")
	s.open("usage?by=day&from=" + day + "T12:00Z&to=" + day + "T18:00Z")
	s.shows(day+" part: 12:00 to 18:00 20 s final 1 — —", "Only part of the day")

	s.write("now.jsonl", event("work", "acme", time.Now().UTC().Format(time.RFC3339), 9, "s"))
	s.run("stream --replay now.jsonl")
	s.open("usage?last=60m&by=day")
	s.shows("part: ", "9 s fast", "Only part of the day")
	s.open("usage?last=7d&by=day")
	s.shows("35 s")
	s.fits("part-days")
}

func TestTheIndicatorSaysWhenNumbersStop(t *testing.T) {
	t.Parallel()
	s := newSite(newBrowser(t), workMeter)
	s.write("events.jsonl", event("work", "acme", "2026-03-12T08:00:00Z", 3, "s"))
	s.run("backfill --input events.jsonl")
	s.shows("As of")

	act(s.browser, chromedp.Evaluate[bool](`getSelection().selectAllChildren(document.getElementById('lead')), true`))
	s.shows("Stopped at", "text is selected")
	s.fits("stopped")
	act(s.browser, chromedp.Evaluate[bool](`getSelection().empty(), true`))
	s.shows("As of")

	s.hang(func() { s.shows("Stopped at", "waiting for the server") })
	s.shows("As of")
}

func TestTheBannerFollowsTheConfigAndWhatWasCompared(t *testing.T) {
	t.Parallel()
	s := newSite(newBrowser(t), workMeter+callsMeter)
	s.write("streamed.jsonl", event("work", "acme", "2026-03-12T09:00:00Z", 5, "s"))
	s.write("lost.jsonl", event("call", "acme", "2026-03-12T09:00:30Z", 1, ""))
	s.run("stream --replay streamed.jsonl", "backfill --input streamed.jsonl --input lost.jsonl", "reconcile")
	s.open("?meter=calls")
	s.shows("1 difference between fast and final numbers is unexplained", "1 calls")

	s.serve(workMeter)
	s.shows("Fast and final numbers agree", "5 s work")
	s.lacks("calls")

	s.write("later.jsonl", event("work", "acme", "2026-03-13T09:00:00Z", 5, "s"))
	s.run("backfill --input streamed.jsonl --input lost.jsonl --input later.jsonl", "reconcile")
	s.shows("Some final numbers were not compared", "1 event in 1 window that no stream covered")
	s.fits("not-compared")

	s.open("top")
	s.shows("work by tenant")
	s.serve(strings.Replace(workMeter, "slug: work", "slug: jobs", 1))
	s.shows("Meter jobs", "jobs by tenant")
}

func TestTheBannerIsNotGreenOverNothing(t *testing.T) {
	t.Parallel()
	s := newSite(newBrowser(t), workMeter+callsMeter)
	s.write("events.jsonl", event("call", "acme", "2026-03-12T09:00:00Z", 1, ""))
	s.run("stream --replay events.jsonl", "backfill --input events.jsonl", "reconcile")
	s.shows("Fast and final numbers agree")
	s.serve(workMeter)
	s.shows("There were no numbers to compare")
}
