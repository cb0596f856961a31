package contract

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func breaksOf(t *testing.T, before, after string) string {
	t.Helper()
	dir := t.TempDir()
	paths := []string{filepath.Join(dir, "old.json"), filepath.Join(dir, "new.json")}
	for i, keywords := range []string{before, after} {
		if err := os.WriteFile(paths[i], []byte("{"+keywords+"}"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	breaks, err := Compare(paths[0], paths[1])
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(breaks, "\n")
}

func TestKeywordsThatNarrow(t *testing.T) {
	const (
		draft7 = `"$schema": "http://json-schema.org/draft-07/schema#", `
		either = `[{"required": ["a"]}, {"required": ["b"]}]`
	)
	for _, c := range []struct {
		before, after, want string
		widensBack          bool
	}{
		{``, `"dependentRequired": {"a": ["b"]}`, "requires the field b with a", true},
		{``, draft7 + `"dependencies": {"a": ["b"]}`, "requires the field b with a", true},
		{``, draft7 + `"dependencies": {"a": {"required": ["b"]}}`, "(with a) has a new rule", true},
		{`"dependentSchemas": {"a": {}}`, `"dependentSchemas": {"a": {"required": ["b"]}}`,
			"(with a) now requires", true},
		{``, `"propertyNames": {"maxLength": 3}`, "(propertyNames)", true},
		{`"patternProperties": {"^x": {}}`, `"patternProperties": {"^x": {"maximum": 1}}`,
			"/^x/ has a stricter maximum", true},
		{`"patternProperties": {"^x": {}}, "additionalProperties": false`, `"additionalProperties": false`,
			"/^x/ was removed", false},
		{``, `"unevaluatedProperties": false`, "(unevaluatedProperties)", true},
		{``, `"unevaluatedItems": false`, "(unevaluatedItems)", true},
		{``, `"minProperties": 1`, "stricter minProperties", true},
		{`"maxProperties": 2`, `"maxProperties": 1`, "stricter maxProperties", true},
		{``, `"uniqueItems": true`, "repeated items", true},
		{``, `"contains": {"const": 1}`, "(contains)", true},
		{`"contains": {}, "minContains": 0`, `"contains": {}`, "stricter minContains", true},
		{`"contains": {}, "maxContains": 2`, `"contains": {}, "maxContains": 1`, "stricter maxContains", true},
		{draft7 + `"items": [{}]`, draft7 + `"items": [{"minimum": 0}]`, "[0] has a stricter minimum", true},
		{draft7 + `"items": [{}]`, draft7 + `"items": [{}], "additionalItems": false`, "items past number 1", true},
		{`"prefixItems": [{}]`, `"items": {}`, "[0] was removed", false},
		{``, `"format": "uuid"`, "format uuid", true},
		{``, `"$dynamicRef": "#a", "$defs": {"a": {"$dynamicAnchor": "a", "required": ["b"]}}`,
			"requires the field b", true},
		{`"not": {"enum": [1]}`, `"not": {"enum": [1, 2]}`, "(not) matches more", false},
		{`"if": {"enum": [1]}, "then": false`, `"if": {"enum": [1, 2]}, "then": false`, "(if) matches more", false},
		{`"anyOf": ` + either, `"oneOf": ` + either, "fits several choices", true},
		{`"anyOf": ` + either, `"anyOf": ` + either + `, "allOf": [{"anyOf": [{"required": ["c"]}]}]`,
			"no longer allows choice", true},
		{`"type": ["string", "null"]`, `"type": ["string", "null"], "allOf": [{"type": "string"}]`,
			"changed its type", false},
	} {
		if got := breaksOf(t, c.before, c.after); !strings.Contains(got, c.want) {
			t.Errorf("{%s} to {%s}: got %q, want %q", c.before, c.after, got, c.want)
		}
		if got := breaksOf(t, c.after, c.after); got != "" {
			t.Errorf("{%s} breaks itself: %s", c.after, got)
		}
		if got := breaksOf(t, c.after, c.before); c.widensBack && got != "" {
			t.Errorf("{%s} to {%s} only widens, but: %s", c.after, c.before, got)
		}
	}
}
