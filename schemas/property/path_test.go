package property

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var spellings = map[string]Path{
	"$.quantity":             {"quantity"},
	"$.dimensions.region":    {"dimensions", "region"},
	"$['dimensions.region']": {"dimensions", "region"},
	`$["unit price"].net`:    {"unit price", "net"},
	"$.items[0].größe":       {"items", "0", "größe"},
	"$['o'brien']":           {"o'brien"},
	`$["a']"]`:               {"a']"},
	`$.a']"]`:                {`a']"]`},
	"$['in - out']":          {"in - out"},
	"$.a['$ref']":            {"a", "$ref"},
	"$.x-id.unit price/h":    {"x-id", "unit price/h"},
	"$['*']":                 {"*"},
	"$['Qty.']":              {"Qty", ""},
}

func TestParse(t *testing.T) {
	for text, want := range spellings {
		if got, err := Parse(text); err != nil || !cmp.Equal([]string(got), []string(want)) {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got.Name(), err, want.Name())
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for want, texts := range map[string][]string{
		"does not start with $":  {"", "quantity"},
		"names the whole record": {"$"},
		"a second $ or an operator": {"$.input - $.cached", "$.a+$.b", "$['a'] - $['b']", "$.ms / 1000",
			"$.a[0] * 1.5", "$.a || 0", "$.a -"},
		"has a wildcard": {"$.a.*"},
		"is malformed":   {"$a", "$.", "$..a", "$[", "$[]", "$['a", "$['']", "$[*]", "$[-1]", "$['a']b"},
	} {
		for _, text := range texts {
			if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Parse(%q): got %v, want %q", text, err, want)
			}
		}
	}
}

func TestFold(t *testing.T) {
	for _, name := range []string{"tenant_id", " Tenant ID ", "TENANT-ID", "tenantId", "tenant.id"} {
		if got := Fold(name); got != "tenantid" {
			t.Errorf("Fold(%q) = %q", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := Parse(text)
		// No quotes can hold a name that has the ends of both.
		if name := path.Name(); err != nil || strings.Contains(name, "']") && strings.Contains(name, `"]`) {
			return
		}
		if again, err := Parse(path.String()); err != nil || !again.Equal(path) {
			t.Errorf("%q is spelled %q, which reads as %q, %v", text, path, again, err)
		}
	})
}
