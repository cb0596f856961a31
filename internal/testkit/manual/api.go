package manual

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
)

// The parts of an OpenAPI document that the page shows.
type (
	document struct {
		Paths map[string]struct{ Get operation }
	}
	operation struct {
		Summary    string
		Parameters []parameter
		Responses  map[string]struct {
			Content map[string]struct{ Schema schema }
		}
	}
	parameter struct {
		Name, Description string
		Required          bool
		Schema            schema
	}
	schema struct {
		Description string
		Enum        []string
		Items       *schema
		Properties  map[string]schema
	}
)

// API lists the endpoints of an OpenAPI document.
func API(t *testing.T, openAPI []byte) *Page {
	var d document
	must(t, json.Unmarshal(openAPI, &d))
	p := NewPage(t, "API", "the endpoints in `internal/api`")
	p.Paragraph("`serve` gives the same with types at `/api/v1/openapi.json`. " +
		"[Dashboard and API](../dashboard.md#api) covers paging, errors and access.")
	for _, path := range slices.Sorted(maps.Keys(d.Paths)) {
		get := d.Paths[path].Get
		p.Paragraph("## GET %s", path)
		p.Paragraph("%s", get.Summary)
		writeParameters(p, get.Parameters)
		p.Table("Field", "Meaning")
		writeFields(p, "", get.Responses["200"].Content["application/json"].Schema)
	}
	return p
}

func writeParameters(p *Page, parameters []parameter) {
	if len(parameters) > 0 {
		p.Table("Parameter", "Values", "Meaning")
	}
	for _, param := range parameters {
		meaning := param.Description
		if param.Required {
			meaning += " Required."
		}
		p.Row(Code(param.Name), Code(param.Schema.Enum...), meaning)
	}
}

func writeFields(p *Page, prefix string, object schema) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		if field.Items != nil && field.Items.Properties != nil {
			writeFields(p, prefix+name+"[].", *field.Items)
		} else {
			p.Row(Code(prefix+name), field.Description)
		}
	}
}
