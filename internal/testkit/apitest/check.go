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

// operation is what the checks need of a path in the OpenAPI document.
type operation struct {
	Parameters []struct{ Name string }
	Responses  map[string]struct {
		Content map[string]struct{ Schema json.RawMessage }
	}
}

// operations returns them by their path below /api/v1/.
func operations(t *testing.T, server string) map[string]operation {
	_, text := Get(t, server, "openapi.json")
	var document struct {
		Paths map[string]struct{ Get operation }
	}
	must(t, json.Unmarshal(text, &document))
	found := map[string]operation{}
	for path, item := range document.Paths {
		found[strings.TrimPrefix(path, "/api/v1/")] = item.Get
	}
	return found
}

// Check calls a server of the books. Each path and parameter of its OpenAPI document must be in a
// known answer, and each answer must have just the keys and types that the document says.
func Check(t *testing.T, server string) {
	documented := operations(t, server)
	for _, known := range answers {
		checkAnswer(t, server, known, documented)
	}
	for path, operation := range documented {
		checkTried(t, path, operation)
		checkEmptyCustomer(t, server, path, operation)
	}
	_, body := Get(t, server, "arrears?format=csv&blocked=true")
	records, err := csv.NewReader(bytes.NewReader(body)).ReadAll()
	if err != nil || len(records) != 2 || records[1][0] != "'"+Tenant {
		t.Errorf("a formula is not made text in CSV (%v):\n%s", err, body)
	}
}

func checkAnswer(t *testing.T, server string, known answer, documented map[string]operation) {
	path, _, _ := strings.Cut(known.call, "?")
	status, body := Get(t, server, known.call)
	operation, isDocumented := documented[path]
	if status != http.StatusOK || !isDocumented {
		t.Errorf("%s (documented: %t): %d %s", known.call, isDocumented, status, body)
		return
	}
	if err := validate(t, operation.Responses["200"].Content["application/json"].Schema, body); err != nil {
		t.Errorf("%s: %v", known.call, err)
	}
	if diff := cmp.Diff(known.rows, pick(t, body, known.columns)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", known.call, diff)
	}
}

// checkTried leaves out the parameters that all paths with rows share.
func checkTried(t *testing.T, path string, operation operation) {
	var tried []string
	for _, known := range answers {
		called, query, _ := strings.Cut(known.call, "?")
		params, err := url.ParseQuery(query)
		must(t, err)
		if called == path {
			tried = append(tried, "limit", "offset", "format")
			tried = slices.AppendSeq(tried, maps.Keys(params))
		}
	}
	if tried == nil {
		t.Errorf("no known answer tries %s", path)
	}
	for _, p := range operation.Parameters {
		if !slices.Contains(tried, p.Name) {
			t.Errorf("no known answer tries %s %s", path, p.Name)
		}
	}
}

// checkEmptyCustomer expects a refusal, and not every customer's numbers.
func checkEmptyCustomer(t *testing.T, server, path string, operation operation) {
	queries := map[string]string{"tenant": "?tenant=&meter=calls", "party": "?party="}
	for _, p := range operation.Parameters {
		query, isCustomer := queries[p.Name]
		if !isCustomer {
			continue
		}
		status, body := Get(t, server, path+query)
		if status != http.StatusBadRequest || !bytes.Contains(body, []byte(p.Name+" is ")) {
			t.Errorf("%s: %d %s", path+query, status, body)
		}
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
