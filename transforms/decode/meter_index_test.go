package decode

import (
	"fmt"
	"strings"
	"testing"
)

func TestAmongManyMetersEachTakesWhatItTakesAlone(t *testing.T) {
	const meter = "\n  - {slug: m%d, eventType: call, aggregation: COUNT, filter: [{property: $.v, %s}]}"
	var meters []string
	for i, conditions := range []string{
		"eq: a", "ne: a", "eq: b", "in: [a, c, a]", "eq: 200", `eq: "200"`, "eq: true", `eq: "true"`,
		"in: [b, 1]", "eq: Köln", "exists: false", `eq: "2026-03-12T12:00:00Z"`,
		`eq: '{"x":1}'`, "eq: a, in: [b]", "in: [a, b], ne: b",
		"eq: a}, {property: $.w, eq: x", "exists: true}, {property: $.w, eq: x",
	} {
		meters = append(meters, fmt.Sprintf(meter, i, conditions))
	}
	const values = `"a" "b" "c" "d" 200 2e2 1.0 true "TRUE" "Köln" "K` + "\xf6" + `ln" null "" {"x":1} 1773316800`
	for value := range strings.FieldsSeq(values) {
		for _, record := range []string{callWith(`"v":` + value), callWith(`"w":"x","v":` + value)} {
			var alone []string
			for _, meter := range meters {
				if readings := decodeOne(t, "meters:"+meter, record).readings; readings != "" {
					alone = append(alone, readings)
				}
			}
			got := decodeOne(t, "meters:"+strings.Join(meters, ""), record).readings
			want := strings.Join(alone, "; ")
			if got != want || want == "" {
				t.Errorf("%s: got %q, want %q", record, got, want)
			}
		}
	}
}
