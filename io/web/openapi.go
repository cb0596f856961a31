package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

const schemaPrefix = "#/components/schemas/"

var (
	asOfField = Field{
		Name: "as_of", Type: Time,
		Doc: "When the warehouse was read, which is earlier for an answer from the cache.",
	}
	moreField     = Field{Name: "more", Type: Boolean, Doc: "There are rows past limit."}
	problemFields = []Field{
		{Name: "code", Doc: "The kind of problem, for programs."},
		{Name: "error", Doc: "What is wrong, and what to do."},
	}
)

// openAPI returns the OpenAPI document of the server's endpoints.
func (s *Server) openAPI() []byte {
	schemas := huma.NewMapRegistry(schemaPrefix, huma.DefaultSchemaNamer)
	schemas.Map()["Problem"] = objectOf(problemFields)
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title:       "Tallyline",
			Version:     "1",
			Description: "Read-only. Quantities and amounts are decimals in strings.",
		},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	if s.Token != "" {
		document.Security = []map[string][]string{{"token": {}}}
	}
	for i := range s.Endpoints {
		document.AddOperation(s.Endpoints[i].operation())
	}
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		panic(fmt.Sprintf("the document's types always marshal: %v", err))
	}
	return append(text, '\n')
}

func (e *Endpoint) operation() *huma.Operation {
	problem := &huma.MediaType{Schema: &huma.Schema{Ref: schemaPrefix + "Problem"}}
	operation := &huma.Operation{
		Method:      http.MethodGet,
		Path:        apiRoot + e.Path,
		OperationID: strings.ReplaceAll(e.Path, "/", "_"),
		Summary:     e.Summary,
		Responses: map[string]*huma.Response{
			"200":     {Description: "The answer.", Content: e.content()},
			"default": {Description: "Why there is none.", Content: map[string]*huma.MediaType{jsonType: problem}},
		},
	}
	for _, p := range e.params() {
		operation.Parameters = append(operation.Parameters, &huma.Param{
			Name: p.Name, In: "query", Description: p.Doc, Required: p.Required, Schema: p.schema(),
		})
	}
	return operation
}

// content describes an answer in each of its media types.
func (e *Endpoint) content() map[string]*huma.MediaType {
	facts := slices.Concat([]Field{asOfField}, e.Facts)
	if e.Columns == nil {
		return map[string]*huma.MediaType{jsonType: {Schema: objectOf(facts)}}
	}
	answer := objectOf(append(facts, moreField))
	answer.Properties["rows"] = listOf(objectOf(e.Columns))
	answer.Required = append(answer.Required, "rows")
	return map[string]*huma.MediaType{jsonType: {Schema: answer}, "text/csv": {Schema: Text.schema()}}
}

func (p Param) schema() *huma.Schema {
	schema := p.Type.schema()
	for _, choice := range p.OneOf {
		schema.Enum = append(schema.Enum, choice)
	}
	if p.Repeated {
		return listOf(schema)
	}
	return schema
}

var typeSchemas = map[Type]huma.Schema{
	Text:    {Type: huma.TypeString},
	Decimal: {Type: huma.TypeString, Pattern: `^-?[0-9]+(\.[0-9]+)?$`},
	Integer: {Type: huma.TypeInteger},
	Boolean: {Type: huma.TypeBoolean},
	Time:    {Type: huma.TypeString, Format: "date-time"},
	Date:    {Type: huma.TypeString, Format: "date"},
	Names:   {Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}},
	Keys:    {Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeString, Nullable: true}},
}

// schema returns a copy, to which the caller may add.
func (t Type) schema() *huma.Schema { return new(typeSchemas[t]) }

func listOf(items *huma.Schema) *huma.Schema {
	return &huma.Schema{Type: huma.TypeArray, Items: items}
}

func objectOf(fields []Field) *huma.Schema {
	object := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}}
	for _, field := range fields {
		schema := field.Type.schema()
		schema.Description = field.Doc
		schema.Nullable = field.Nullable
		object.Properties[field.Name] = schema
		object.Required = append(object.Required, field.Name)
	}
	return object
}
