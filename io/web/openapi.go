package web

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// The parts of OpenAPI 3.1 that the document uses.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Security   []map[string][]string           `json:"security,omitempty"`
		Components struct {
			Schemas map[string]*schema           `json:"schemas"`
			Schemes map[string]map[string]string `json:"securitySchemes"`
		} `json:"components"`
	}
	operation struct {
		ID         string              `json:"operationId"`
		Summary    string              `json:"summary"`
		Parameters []parameter         `json:"parameters,omitempty"`
		Responses  map[string]response `json:"responses"`
	}
	parameter struct {
		Name        string  `json:"name"`
		In          string  `json:"in"`
		Description string  `json:"description"`
		Required    bool    `json:"required,omitempty"`
		Schema      *schema `json:"schema"`
	}
	response struct {
		Description string           `json:"description"`
		Content     map[string]media `json:"content"`
	}
	media struct {
		Schema *schema `json:"schema"`
	}
	schema struct {
		Ref         string             `json:"$ref,omitempty"`
		Types       []string           `json:"type,omitempty"`
		Format      string             `json:"format,omitempty"`
		Pattern     string             `json:"pattern,omitempty"`
		Enum        []string           `json:"enum,omitempty"`
		Description string             `json:"description,omitempty"`
		Items       *schema            `json:"items,omitempty"`
		Properties  map[string]*schema `json:"properties,omitempty"`
		Values      *schema            `json:"additionalProperties,omitempty"`
		Required    []string           `json:"required,omitempty"`
	}
)

func ofType(name string) *schema { return &schema{Types: []string{name}} }

func listOf(items *schema) *schema { return &schema{Types: []string{"array"}, Items: items} }

func (t Type) schema() *schema {
	s := ofType("string")
	switch t {
	case Decimal:
		s.Pattern = `^-?[0-9]+(\.[0-9]+)?$`
	case Integer:
		return ofType("integer")
	case Boolean:
		return ofType("boolean")
	case Time:
		s.Format = "date-time"
	case Date:
		s.Format = "date"
	case Names:
		return listOf(s)
	case Keys:
		return &schema{Types: []string{"object"}, Values: &schema{Types: []string{"string", "null"}}}
	}
	return s
}

func objectOf(fields []Field) *schema {
	object := ofType("object")
	object.Properties = map[string]*schema{}
	for _, field := range fields {
		s := field.Type.schema()
		s.Description = field.Doc
		if field.Nullable {
			s.Types = append(s.Types, "null")
		}
		object.Properties[field.Name], object.Required = s, append(object.Required, field.Name)
	}
	return object
}

func (e *Endpoint) operation() operation {
	facts := slices.Concat([]Field{{Name: "as_of", Type: Time, Doc: "When the warehouse was read, which is earlier for an answer from the cache."}}, e.Facts)
	if e.Columns != nil {
		facts = append(facts, Field{Name: "more", Type: Boolean, Doc: "There are rows past limit."})
	}
	answer := objectOf(facts)
	content := map[string]media{"application/json": {answer}}
	if e.Columns != nil {
		answer.Properties["rows"], answer.Required = listOf(objectOf(e.Columns)), append(answer.Required, "rows")
		content["text/csv"] = media{ofType("string")}
	}
	o := operation{ID: strings.ReplaceAll(e.Path, "/", "_"), Summary: e.Summary, Responses: map[string]response{
		"200":     {"The answer.", content},
		"default": {"Why there is none.", map[string]media{"application/json": {&schema{Ref: "#/components/schemas/Problem"}}}},
	}}
	for _, p := range e.params() {
		s := p.Type.schema()
		s.Enum = p.OneOf
		if p.Repeated {
			s = listOf(s)
		}
		o.Parameters = append(o.Parameters, parameter{p.Name, "query", p.Doc, p.Required, s})
	}
	return o
}

func (s *Server) openAPI() []byte {
	d := document{OpenAPI: "3.1.0", Paths: map[string]map[string]operation{}, Info: map[string]string{
		"title": "Tallyline", "version": "1", "description": "Read-only. Quantities and amounts are decimals in strings.",
	}}
	d.Components.Schemas = map[string]*schema{"Problem": objectOf([]Field{
		{Name: "code", Doc: "The kind of problem, for programs."}, {Name: "error", Doc: "What is wrong, and what to do."},
	})}
	d.Components.Schemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	if s.Token != "" {
		d.Security = []map[string][]string{{"token": {}}}
	}
	for i := range s.Endpoints {
		d.Paths[apiRoot+s.Endpoints[i].Path] = map[string]operation{"get": s.Endpoints[i].operation()}
	}
	text, err := json.MarshalIndent(d, "", "  ")
	if err != nil {
		panic(fmt.Sprintf("the document's types always marshal: %v", err))
	}
	return append(text, '\n')
}
