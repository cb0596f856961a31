package mapping

import (
	"fmt"

	"tallyline/schemas/document"
)

// FieldFault is what is wrong with a field.
type FieldFault struct{ Field, Value, Cause string }

func (f *FieldFault) Error() string {
	if f.Value == "" {
		return f.Field + " " + f.Cause
	}
	return fmt.Sprintf("%s %.80q %s", f.Field, f.Value, f.Cause)
}

// DocumentFault is the fault of a row that still says which document it is.
type DocumentFault struct {
	error
	Kind    string // empty if unreadable
	ID      string
	Version document.Optional
}

func (f *DocumentFault) Unwrap() error { return f.error }
