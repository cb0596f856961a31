package decode

import (
	"fmt"

	"tallyline/schemas/event"
)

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
