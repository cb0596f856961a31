package web

import (
	"mime"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
)

func TestNamesOpenUnchangedInExcel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := newServer(func(*Server) {})
		for said, want := range map[string]string{
			"Zoë":          `Zoë`,
			"42":           `42`,
			"2026-03":      `2026-03`,
			"007":          `"=""007"""`,
			"1e5":          `"=""1e5"""`,
			"3-4":          `"=""3-4"""`,
			"MARCH1":       `"=""MARCH1"""`,
			"123456789012": `"=""123456789012"""`,
			`1"&A1&"`:      `"1""&A1&"""`,
			"=A1":          `'=A1`,
		} {
			expect(t, h, echo+"?format=excel&say="+url.QueryEscape(said), 200, "\ufeffsaid\n"+want+"\n")
		}
		expect(t, h, echo+"?format=csv&say=007", 200, "said\n007\n")
	})
}

func TestAFileIsNamedAfterItsFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := newServer(func(*Server) {})
		for query, want := range map[string]string{
			"":                               "echo.csv",
			"day=2026-03-12&tenant=Zo%C3%AB": "echo_tenant-Zoë_day-2026-03-12.csv",
			"tenant=a/%22b%0D%0Ac":           "echo_tenant-a-b-c.csv",
			"tenant=a&say=" + strings.Repeat("é", 200): "echo_tenant-a_say-" + strings.Repeat("é", 91) + ".csv",
		} {
			header := expect(t, h, echo+"?format=csv&"+query, 200, "said")
			_, params, err := mime.ParseMediaType(header.Get("Content-Disposition"))
			if err != nil || params["filename"] != want {
				t.Errorf("%s: got %q (%v), want %q", query, params["filename"], err, want)
			}
		}
	})
}
