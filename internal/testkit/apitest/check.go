package apitest

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Get returns the status and the body of a call below /api/v1/.
func Get(t *testing.T, server, call string) (int, []byte) {
	t.Helper()
	response, err := http.Get(server + "/api/v1/" + call)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Check calls a server of the books. Each path and parameter of its OpenAPI document must be in a
// known answer, and each answer must have just the keys and types that the document says.
func Check(t *testing.T, server string) {
	_, text := Get(t, server, "openapi.json")
	var document struct {
		Paths map[string]struct {
			Get struct {
				Parameters []struct{ Name string }
				Responses  map[string]struct {
					Content map[string]struct{ Schema json.RawMessage }
				}
			}
		}
	}
	must(t, json.Unmarshal(text, &document))
	tried := map[string]bool{}
	for _, known := range answers {
		path, query, _ := strings.Cut(known.call, "?")
		status, body := Get(t, server, known.call)
		operation, documented := document.Paths["/api/v1/"+path]
		if status != http.StatusOK || !documented {
			t.Errorf("%s (documented: %t): %d %s", known.call, documented, status, body)
			continue
		}
		if err := validate(t, operation.Get.Responses["200"].Content["application/json"].Schema, body); err != nil {
			t.Errorf("%s: %v", known.call, err)
		}
		if diff := cmp.Diff(known.rows, pick(t, body, known.columns)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", known.call, diff)
		}
		params, err := url.ParseQuery(query)
		must(t, err)
		for _, name := range append(slices.Collect(maps.Keys(params)), "", "limit", "offset", "format") {
			tried["/api/v1/"+path+" "+name] = true
		}
	}
	for path, operation := range document.Paths {
		for _, p := range append(operation.Get.Parameters, struct{ Name string }{}) {
			if !tried[path+" "+p.Name] {
				t.Errorf("no known answer tries %s %s", path, p.Name)
			}
		}
	}
	for path, operation := range document.Paths {
		for _, p := range operation.Get.Parameters {
			if p.Name != "tenant" && p.Name != "party" {
				continue
			}
			call := strings.TrimPrefix(path, "/api/v1/") + "?" + p.Name + "="
			if p.Name == "tenant" {
				call += "&meter=calls"
			}
			if status, body := Get(t, server, call); status != http.StatusBadRequest || !bytes.Contains(body, []byte(p.Name+" is ")) {
				t.Errorf("%s: %d %s", call, status, body)
			}
		}
	}
	_, body := Get(t, server, "arrears?format=csv&blocked=true")
	if records, err := csv.NewReader(bytes.NewReader(body)).ReadAll(); err != nil || len(records) != 2 || records[1][0] != "'"+Tenant {
		t.Errorf("a formula is not made text in CSV (%v):\n%s", err, body)
	}
}

// validate also refuses keys that the schema lacks.
func validate(t *testing.T, schema, body []byte) error {
	closed := bytes.ReplaceAll(schema, []byte(`"properties":`), []byte(`"additionalProperties": false, "properties":`))
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(closed))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(t, compiler.AddResource("answer.json", parsed))
	compiled, err := compiler.Compile("answer.json")
	must(t, err)
	answer, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%w in %s", err, body)
	}
	return compiled.Validate(answer)
}

// pick joins some columns of each row, or the facts of an answer that has no rows.
func pick(t *testing.T, body []byte, columns string) (lines []string) {
	var facts map[string]json.RawMessage
	must(t, json.Unmarshal(body, &facts))
	rows := []map[string]json.RawMessage{facts}
	if facts["rows"] != nil {
		rows = nil
		must(t, json.Unmarshal(facts["rows"], &rows))
	}
	for _, row := range rows {
		var texts []string
		for name := range strings.FieldsSeq(columns) {
			text := string(row[name])
			_ = json.Unmarshal(row[name], &text) // what is no string stays JSON
			texts = append(texts, text)
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	return lines
}
