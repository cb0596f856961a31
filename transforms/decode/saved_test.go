package decode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	clickConfig = `input:
  fields: {event_id: $.click_id, occurred_at: $.clicked_at}
  defaults: {event_type: click}
meters:
  - {slug: m, eventType: click, aggregation: SUM, valueProperty: $.cost,
     filter: [{property: $.city, ne: Genève}], groupBy: {city: $.city}}`
	clickHeader = "click_id,tenant_id,clicked_at,city,cost\n"
	clickOne    = "c1,acme,2026-03-02T08:15:00Z,Zürich,1234.5\n"
	clickTwo    = "c2,o'brien,2026-03-13T23:30:00Z,Köln,-0.125\n"
	clicks      = clickHeader + clickOne + clickTwo
)

func respelled(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clicks) }

func TestFilesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	const objects = `{"click_id":"c1","tenant_id":"acme","clicked_at":1772439300,` +
		`"city":"Z\u00fcrich","cost":"1234.50"}` + "\r\n" +
		`{"cost":-1.25e-1,"city":"Köln","clicked_at":"2026-03-14T00:30+01:00","tenant_id":"o'brien","click_id":"c2"}`
	array := "[\r\n  " + strings.Replace(objects, "\r\n", ",\r\n  ", 1) + "\r\n]"
	otherDates := respelled("2026-03-02T08:15:00Z", "2026/3/2 8:15", "2026-03-13T23:30:00Z", `"Mar 13, 2026 11:30 PM"`)
	want := []string{"acme at 2026-03-02T08:15:00Z: m=1234.5 Zürich", "o'brien at 2026-03-13T23:30:00Z: m=-0.125 Köln"}
	clean, _ := decodeFile(t, clickConfig, "e.csv", clicks)
	for name, content := range map[string]string{
		"clean":                 clicks,
		"semicolons":            respelled(",", ";"),
		"tabs":                  respelled(",", "\t"),
		"pipes":                 respelled(",", "|"),
		"decimal commas":        respelled(",", ";", "1234.5", "1.234,50", ".", ","),
		"quoted decimal commas": respelled("1234.5", `"1234,5"`, "-0.125", `"-0,125"`),
		"thousands":             respelled("1234.5", `"1,234.50"`),
		"BOM and CRLF":          "\ufeff" + respelled("\n", "\r\n"),
		"CR":                    respelled("\n", "\r"),
		"no last newline":       strings.TrimSpace(clicks),
		"UTF-16 LE":             utf16(unicode.LittleEndian, respelled(",", "\t", "\n", "\r\n")),
		"UTF-16 BE":             utf16(unicode.BigEndian, clicks),
		"header case":           "Click ID,TenantId,CLICKED_AT, City ,Cost\n" + clickOne + clickTwo,
		"all quoted":            `"` + strings.TrimSuffix(respelled(",", `","`, "\n", "\"\n\""), `"`),
		"spaces":                respelled(",", " , "),
		"blank rows":            respelled("\n", "\n\n,,,,\n"),
		"title rows":            "Clicks, March 2026\nCity,all\n\n" + clicks,
		"sep line":              "sep=;\n" + respelled(",", ";"),
		"padded":                respelled("\n", ",,\n"),
		"padded but the header": clickHeader + strings.ReplaceAll(clickOne+clickTwo, "\n", ",\n"),
		"index column":          "," + clickHeader + "0," + clickOne + "1," + clickTwo,
		"joined exports":        clickHeader + clickOne + "\ufeff" + clickHeader + clickTwo,
		"other dates":           otherDates,
		"JSON Lines":            "\ufeff" + objects,
		"JSON in UTF-16":        utf16(unicode.LittleEndian, array),
	} {
		all, err := decodeFile(t, clickConfig, "export.txt", content)
		var got []string
		for i, one := range all {
			got = append(got, one.String())
			if i < len(clean) && one.Fingerprint != clean[i].Fingerprint {
				t.Errorf("%s: record %d has another identity", name, i+1)
			}
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestWhatCannotBeKnownIsNamed(t *testing.T) {
	const secondHeader = "click_id,tenant_id,city,clicked_at,cost\n"
	for content, want := range map[string]string{
		respelled("2026-03-02T08:15:00Z", "02/03/2026 08:15"): "set input.timeLayout",
		respelled("2026-03-02T08:15:00Z", "46083.34375"):      "a spreadsheet's day number",
		respelled("2026-03-02T08:15:00Z", "1.77244E+12"):      "rounded by a spreadsheet",
		respelled("c1", "1.23457E+15"):                        "rounded by a spreadsheet",
		respelled("c1", "1.23456789012346E+17"):               "rounded by a spreadsheet",
		respelled("c1", "1aE+xy"):                             "m=1234.5",
		respelled("1234.5", "1234,5"):                         "the row has 6 cells, but the header has 5",
		respelled("1234.5", "(1234.5)"):                       `$.cost "(1234.5)" is not a number`,
		respelled(",", ";", "1234.5", "1.234", "-0.125", "7"): "set input.csv.decimal",
		respelled("Zürich", "Gen\xe8ve"):                      "save the file as UTF-8",
		clicks + "Total,,,,1234.375\n":                        "occurred_at is missing",

		clicks + secondHeader: "line 4: a second header orders the columns unlike line 1",
	} {
		if got := fmt.Sprint(decodeFile(t, clickConfig, "e.csv", content)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %q", content, got, want)
		}
	}
}

func TestFilterDoesNotJudgeTextInAnotherEncoding(t *testing.T) {
	const meter = "meters: [{slug: m, eventType: call, aggregation: COUNT, filter: [{property: $.city, eq: Köln}]}]"
	if got := decodeOne(t, meter, callWith("\"city\":\"K\xf6ln\"")); !strings.Contains(got.readings, notUTF8) {
		t.Errorf("got %v", got)
	}
}

func TestAMeterThatSumsAColumnLeavesAnothersGroupsAlone(t *testing.T) {
	const (
		config = `input: {fields: {quantity: $.size}}
meters:
  - {slug: kinds, eventType: e, aggregation: UNIQUE_COUNT, valueProperty: $.size, groupBy: {size: $.size},
     filter: [{property: $.size, eq: "1,5"}]}
`
		sum  = "  - {slug: sum, eventType: e, aggregation: SUM, valueProperty: $.quantity}"
		file = "event_id;tenant_id;event_type;occurred_at;size\n1;acme;e;2026-03-02T08:15:00Z;1,5\n"
	)
	alone, _ := decodeFile(t, config, "e.csv", file)
	beside, _ := decodeFile(t, config+sum, "e.csv", file)
	const want = "kinds=1,5 1,5"
	got := beside[0].readings
	if alone[0].readings != want || !strings.HasPrefix(got, want) || !strings.Contains(got, "sum=1.5") {
		t.Errorf("alone %q, and beside a sum %q", alone[0].readings, got)
	}
}
