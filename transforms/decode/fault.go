package decode

import (
	"fmt"

	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/property"
)

// Fault is why a record or a value cannot be read. Its parts make a sentence.
type Fault struct {
	Subject string
	Value   string // optional
	Cause   string
}

func (f *Fault) String() string {
	if f.Value == "" {
		return f.withoutValue()
	}
	return fmt.Sprintf("%s %.100q %s", f.Subject, f.Value, f.Cause)
}

// withoutValue is what a summary groups rejects by.
func (f *Fault) withoutValue() string { return f.Subject + " " + f.Cause }

func valueFault(subject string, value []byte, cause string) *Fault {
	return &Fault{Subject: subject, Value: string(value), Cause: cause}
}

func propertyFault(path config.Path, value []byte, cause string) *Fault {
	return valueFault(property.Path(path).String(), value, cause)
}

func recordFault(cause string) *Fault { return &Fault{Subject: "the record", Cause: cause} }

const notUTF8 = "is not UTF-8 text; save the file as UTF-8"

var (
	tooDeep       = recordFault(fmt.Sprintf("nests deeper than the limit of %d levels", event.MaxNesting))
	tooManyValues = recordFault(fmt.Sprintf("has more than the limit of %d values", event.MaxValues))
	noIdentity    = recordFault("has no identity: give it an idempotency_key, " +
		"a resource_id with a business_trace_id, or an event_id, or set input.identity")
)
