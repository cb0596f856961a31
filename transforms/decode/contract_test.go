package decode

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"tallyline/schemas/event"
)

func contract(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../schemas/event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemaHasTheDecodersFields(t *testing.T) {
	want := slices.Sorted(slices.Values(append(event.FieldNames[:], "dimensions"))) // which only meters read
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(contract(t).Properties))); diff != "" {
		t.Error(diff)
	}
}

func TestSchemaAndDecoderAgree(t *testing.T) {
	schema := contract(t)
	judge := func(record string) (fault string, schemaErr error) {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(record))
		if err != nil {
			t.Fatal(err)
		}
		return decodeOne(t, sumMeter, record).fault, schema.Validate(value)
	}
	for _, fields := range []string{
		`"quantity":1,"unit":"s","schema_version":"2.1","account_id":"a",` +
			`"recorded_at":1773303331,"dimensions":{"a":1},"unknown":[]`,
		`"event_id":null,"idempotency_key":"k"`,
		`"event_id":null,"resource_id":"r","business_trace_id":"x"`,
		`"correction":"void","corrected_at":"2026-04-01T00:00:00Z","occurred_at":null`,
		`"correction":"amend","corrected_at":"2026-04-01T00:00:00Z"`,
	} {
		if fault, err := judge(callWith(fields)); err != nil || fault != "" {
			t.Errorf("%s: schema %v, decoder %q", fields, err, fault)
		}
		// Then each field in turn is taken away, emptied, or made a number or a list.
		for _, name := range event.FieldNames {
			for _, value := range []string{`null`, `""`, `"NULL"`, `1773303330`, `[]`} {
				record := callWith(fields + `,"` + name + `":` + value)
				fault, err := judge(record)
				// The decoder does not look into a field that it has no use for, so it may let a list pass.
				if err == nil && fault != "" || err != nil && fault == "" && value != `[]` {
					t.Errorf("%s: schema %v, decoder %q", record, err, fault)
				}
			}
		}
	}
}
