package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPriceThatCanNeverMatchIsRefused(t *testing.T) {
	const layout = `meters:
  - {slug: m, eventType: e, aggregation: SUM, valueProperty: $.quantity, groupBy: {a: $.a, b: $.b}}
prices:
  - {meter: m, amount: 1, currency: USD, %s}
  - {meter: m, amount: 2, currency: USD, %s}`
	const reorder, remove = "list this one before it", "remove one"
	for _, c := range []struct{ first, second, advice string }{
		{"", "tenant: t", reorder},
		{"", "from: 2026-04", reorder},
		{"", "unit: s", reorder},
		{"", "when: {a: x}", reorder},
		{"from: 2026-03", "from: 2026-04", reorder},
		{"tenant: t, when: {a: x}", "tenant: t, when: {a: x, b: y}", reorder},
		{"tenant: t", "tenant: t, per: 10", remove},
		{"tenant: t", "", ""},
		{"tenant: t", "tenant: u", ""},
		{"unit: s", "unit: ms", ""},
		{"from: 2026-04", "from: 2026-03", ""},
		{"from: 2026-04", "tenant: t", ""}, // which applies until March
		{"when: {a: x}", "when: {a: y}", ""},
		{`when: {a: ""}`, "when: {b: x}", ""},
	} {
		_, err := Parse("c.yaml", fmt.Appendf(nil, layout, c.first, c.second))
		if c.advice == "" {
			if err != nil {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		for _, want := range []string{"line 5: ", "can never match", "on line 4", c.advice} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%+v: got %v, want %q", c, err, want)
			}
		}
	}
}
