package decode

import (
	"fmt"
	"testing"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
)

// A record reads the same whether or not the decoder has learned a shape from an earlier one.
func FuzzShapesChangeNothing(f *testing.F) {
	c, err := config.Parse("", []byte(`meters:
  - {slug: m, eventType: c, aggregation: SUM, valueProperty: $.quantity, groupBy: {a: $.d.a, b: "$.l[1]", t: $.tree}}`))
	if err != nil {
		f.Fatal(err)
	}
	const head = `{"event_id":"1","event_type":"c","tenant_id":"t","occurred_at":"2026-03-12T08:00:00Z"`
	const cloud = `{"specversion":"1.0","id":"1","source":"s","type":"c","subject":"t","time":"2026-03-12T08:00:00Z"`
	records := []string{
		head + `,"quantity":1.50,"d":{"a":"x"},"l":[1,true]}`,
		head + `,"quantity":"2","d":{"a":null},"l":[-1e3,"y"]}`,
		head + `,"quantity":1,"d":{"a":"{}"},"l":[1,{"z":1}]}`,
		head + `,"quantity":-,"d":{"a":"x"},"l":[1,true]}`,
		head + `,"quantity":1,"d":{"a":"q\"q"},"l":[1,nan]}`,
		head + `, "quantity" : 3, "quantity" : 4 }`,
		head + `,"quantity":3,"tree":{"k":1}}`,
		head + `,"quantity":3,"tree":{"k":2}}`,
		head + `,"quantity":1,"d":{"a":"x"},"l":[1,true]}}`,
		head + `,"quantity":1,"d":{"a":"x`,
		cloud + `,"data":{"quantity":5,"d":{"a":"x"}}}`,
		cloud + `,"data":{"quantity":"6","d":{"a":7}}}`,
		cloud + `,"data.quantity":5}`,
		cloud + `,"data.quantity":6}`,
		cloud + `,"data":"{}"}`,
		cloud + `,"data_base64":"eyJxdWFudGl0eSI6MX0="}`,
		cloud + `,"data_base64":"eyJxdWFudGl0eSI6Mn0="}`,
		`{"specversion":null,"id":"1","source":"s","type":"c","subject":"t","time":"2026-03-12T08:00:00Z",` +
			`"data":{"quantity":5,"d":{"a":"x"}}}`,
	}
	for _, first := range records {
		for _, second := range records {
			f.Add(first, second)
		}
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		read := func(d *Decoder, line string) (all string) {
			err := d.Each(files.LineChunk([]byte(line)), new(Ordinals), func(_ *files.Record, fault *Fault) error {
				all += fmt.Sprintf("%q %v\n", d.Event.Append(nil), fault)
				return nil
			})
			return all + fmt.Sprint(err)
		}
		now := time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)
		taught := NewDecoder(c, now)
		read(taught, first)
		if got, want := read(taught, second), read(NewDecoder(c, now), second); got != want {
			t.Errorf("after %s\nthe record %s\ngives %s, and alone %s", first, second, got, want)
		}
	})
}
