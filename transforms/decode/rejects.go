package decode

import (
	"fmt"
	"strings"

	"tallyline/io/files"
	"tallyline/schemas/event"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// maxRawBytes is how much of a rejected record the warehouse keeps. Its file has the rest.
const maxRawBytes = 64 << 10

// OriginOf describes a record for the list of rejects.
func OriginOf(record *files.Record, source string) event.Origin {
	raw := record.Raw[:min(len(record.Raw), maxRawBytes)]
	return event.Origin{
		Source:   files.Label(source),
		Position: validText(record.Position()),
		Raw:      validText(string(raw)),
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func (w *Worker) reject(record *files.Record, source string, fault *Fault) {
	row := w.rejectOf(record, source, validText(fault.String()))
	row.Identity = w.decoder.identityOfReject()
	w.rejectsInARow++
	w.lastReason = row.Reason
	example := row.Source + ", " + row.Position + ": " + row.Reason
	w.Report.Reject(fault.withoutValue(), tally.Reason{Count: 1, Example: example})
	w.addReject(row)
}

func (w *Worker) rejectOf(record *files.Record, source, reason string) tables.Reject {
	e := &w.decoder.Event
	origin := OriginOf(record, source)
	row := tables.Reject{
		RunID:     w.runID,
		Reason:    reason,
		Source:    origin.Source,
		Position:  origin.Position,
		Raw:       origin.Raw,
		TenantID:  tables.Optional(validText(string(e.Tenant))),
		ArrivedAt: tables.Optional(tables.MicrosOf(e.Arrival)),
	}
	if e.Occurred != 0 {
		row.WindowStart = new(tables.MicrosOf(w.decoder.calendar.WindowStart(e.Occurred)))
	}
	if message := record.Message; message != nil && message.ID != "" {
		row.Key = fmt.Sprint(origin.Position, " at ", message.PublishTime.UnixMicro()) // the same in each delivery
		row.ArrivedAt = new(tables.Micros(message.PublishTime.UnixMicro()))
	}
	return row
}

func (w *Worker) addReject(row tables.Reject) {
	w.Report.Undated.Rejected++
	w.rejects.Rejects = append(w.rejects.Rejects, row)
	w.rejects.Added()
}

// identityOfReject returns half of the fingerprint that the record just rejected will have once it
// is mended, or nil if that is unknown. A correction has none: it shares its identity with its
// target, whose being counted says nothing about it.
func (d *Decoder) identityOfReject() *string {
	if d.Event.Tenant == nil || d.mapping == nil {
		return nil
	}
	corrects := d.cloud.correction != nil || !d.cloud.present && d.field(event.Correction) != nil
	planned := d.plan.typeOf(d.eventType)
	if corrects || d.eventType == nil || planned.byRow || d.identify(planned, nil) != nil {
		return nil
	}
	return new(fmt.Sprintf("%016x", d.Event.Fingerprint.Hi))
}
