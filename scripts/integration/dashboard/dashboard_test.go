//go:build integration

package dashboard

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tallyline/internal/testkit/apitest"
)

// TestDashboardShowsTheBooks follows one warehouse from before its start, behind a token.
func TestDashboardShowsTheBooks(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-the-test"
	b, dir := newBrowser(t), t.TempDir()
	command := commandsIn(t, dir)
	b.check(os.WriteFile(filepath.Join(dir, "tallyline.yaml"), []byte(apitest.Config), 0o666))
	b.check(os.WriteFile(filepath.Join(dir, "token"), []byte(token+"\n"), 0o666))
	address, stop := apitest.Serve(t, command("serve", "--token-file", "token"))
	act(b, chromedp.Navigate(strings.Replace(address, "//", "//anyone:"+token+"@", 1)))
	b.shows("There is no warehouse yet")
	b.fits("no-warehouse")

	apitest.Make(t, dir, apitest.Steps[:1], command)
	b.shows("The books have not been compared", "No backfill has run") // with no reload
	for page, text := range map[string]string{
		"divergence":            "No differences are on record",
		"statements":            "No month has been closed",
		"arrears":               "Nothing has been settled",
		"quotas":                "Nothing is used yet",
		"usage?last=60m":        "There is no usage here",
		"rejects?tenant=nobody": "Nothing matches",
		"usage?meter=nothing":   "is not a meter", "nowhere": "No such page",
	} {
		b.open(page)
		b.shows(text)
	}

	apitest.Make(t, dir, apitest.Steps[1:], command)
	const day, large = "from=2026-03-12&to=2026-03-13", "9,007,199,254,740,993.000000000000000001"
	for _, c := range []struct {
		page  string
		texts []string
	}{
		{"", []string{"2 differences between fast and final numbers are " +
			"unexplained", "9,007,199,254,740,993.50 USD", "Where 6 records went", "4 calls, 2026-03-01"}},
		{"usage?meter=spend&by=minute&from=2026-03-12T08:00Z&to=2026-03-12T09:00Z&timezone=Asia/Kolkata",
			[]string{"9,007,199,254,741,000.500000000000000001", "2026-03-12 13:30 3.5 final 2 1.5 +2", large + " +4"}},
		{"top?meter=spend&" + day, []string{"1 " + apitest.Tenant + " " + large, "2 acme 7.5"}},
		{"top?by=region&tenant=" + url.QueryEscape(apitest.Tenant) + "&" + day, []string{"1 " + apitest.Region + " 1"}},
		{"records", []string{"all accounted for", "Counted 4 66.6%", "Duplicate 1 16.6%"}},
		{"rejects", []string{apitest.Record, "events.jsonl, line 5"}},
		{"statements", []string{
			"2026-03 9,007,199,254,741,002.50 USD", apitest.Tenant + " spend usage " + large + " 1.00",
		}},
		{"arrears", []string{apitest.Tenant + " 9,007,199,254,740,993.50 USD blocked 2026-03"}},
	} {
		b.open(c.page)
		b.shows(c.texts...)
		name, _, _ := strings.Cut(c.page, "?")
		b.fits("books-" + cmp.Or(name, "overview"))
		if act(b, chromedp.Evaluate[bool](`!!document.querySelector('main img, main script')`)) {
			t.Errorf("%s has made text into elements", c.page)
		}
	}
	b.click(apitest.Tenant)
	b.shows("Bills", "not payable")

	// From a cause down to its window, and then the same from the address alone.
	const window = "2026-03-12 08:00 spend acme 1.5 3.5 +2 late"
	b.click("Divergence")
	b.shows(window, "08:01 spend acme — 4 +4 unexplained")
	b.fits("books-divergence")
	b.click("late")
	b.shows("Cause: late", window)
	b.lacks("08:01 spend")
	act(b, chromedp.SendKeys(chromedp.CSS(`[name=tenant]`), "nobody"+kb.Enter))
	b.shows("Nothing matches")
	act(b, chromedp.Reload())
	b.shows("Nothing matches", "Cause: late")
	act(b, chromedp.Evaluate[bool](`history.back(), true`))
	b.shows(window)

	stop()
	b.shows("These numbers are not up to date", window)
}

func TestDashboardOfTheLiveDemoIsFull(t *testing.T) {
	t.Parallel()
	address, stop := apitest.Serve(t, commandsIn(t, t.TempDir())("demo", "--live"))
	b := newBrowser(t)
	act(b, chromedp.Navigate(address))
	for _, c := range [][]string{
		{"Overview", "Every difference between fast and final numbers is explained", "Fast, not yet final"},
		{"Usage", "What the stream counted"}, {"Top", "clicks by ad"},
		{"Quotas", "acme"}, {"Divergence", "late", "corrected"},
		{"Records", "all accounted for"}, {"Rejects", "NaN"}, {"Statements", "adjusts"}, {"Arrears", "blocked"},
	} {
		b.click(c[0])
		b.shows(c[1:]...)
		b.fits(strings.ToLower(c[0]))
	}
	b.open("divergence")
	b.shows("Rows 1 to 50")
	b.click("Next")
	b.shows("Rows 51 to 100")
	b.open("usage?meter=clicks&last=60m&where.user=u1")
	b.shows("Count over the range")
	stop()
}
