package clear

import (
	"errors"

	"tallyline/io/files"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/mapping"
	"tallyline/transforms/decode"
)

// handler is the mapping.Handler that accounts for the records of a file or an archive.
type handler struct {
	*output
	path    string // as rejects names it
	source  document.Source
	mapping int64
	accept  func(*document.Version)
}

func (r *handler) Accept(v *document.Version) {
	r.report.Changes.Read++
	v.Source = r.source
	v.Mapping = r.mapping
	r.accept(v)
}

func (r *handler) Skip(what string) {
	r.report.Changes.Read++
	r.report.Changes.Skipped++
	r.report.Changes.SkippedAs.Add(what, 1)
}

func (r *handler) Reject(record *files.Record, fault error) {
	r.report.Changes.Read++
	r.report.Changes.Rejected++
	origin := decode.OriginOf(record, r.path)
	row := tables.Reject{
		RunID:    r.runID,
		Reason:   files.Label(fault.Error()),
		Source:   origin.Source,
		Position: origin.Position,
		Raw:      origin.Raw,
	}
	if record.Message != nil && record.Message.ID != "" { // each delivery of it gets the same key
		row.Key = origin.Position + " at " + record.Message.PublishTime.UTC().String()
	}
	if named, ok := errors.AsType[*mapping.DocumentFault](fault); ok {
		row.DocumentKind = tables.Optional(named.Kind)
		row.DocumentID = &named.ID
		row.DocumentVersion = r.rejects.optional(named.Version)
	}
	cause := row.Reason
	if ofField, ok := errors.AsType[*mapping.FieldFault](fault); ok {
		cause = ofField.Field + " " + ofField.Cause
	}
	r.addReject(row, cause)
}
