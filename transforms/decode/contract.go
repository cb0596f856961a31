package decode

import (
	"bytes"
	"unicode/utf8"

	"tallyline/io/files"
	"tallyline/schemas/event"
)

// field returns a field of the contract, or nil. An object or array there rejects the record.
func (d *Decoder) field(f event.Field) []byte {
	v := &d.values[d.mapping.mapped[f]]
	if v.text == nil && v.tree == nil {
		v = &d.values[d.mapping.native[f]]
	}
	switch {
	case v.text != nil:
		return v.text
	case v.tree != nil:
		d.misshapen = &Fault{Subject: f.String(), Cause: "is an object or an array, not text"}
	}
	return d.mapping.defaults[f]
}

// readContract reads the record's tenant, type, kind and times.
func (d *Decoder) readContract() *Fault {
	d.mapping = &d.plan.mapping
	d.recorded = 0
	if d.cloud.present {
		return d.readCloudContract()
	}
	d.Event.Tenant = d.field(event.TenantID)
	if len(d.plan.versions) > 0 {
		version := d.field(event.SchemaVersion)
		major, _, _ := bytes.Cut(version, []byte("."))
		d.mapping = d.plan.versions[string(major)]
		if d.mapping == nil {
			return valueFault(event.SchemaVersion.String(), version, "is not one of input.versions")
		}
		d.Event.Tenant = d.field(event.TenantID)
	}
	for _, field := range d.mapping.metered {
		if v := &d.values[d.mapping.native[field]]; v.text == nil && v.tree == nil {
			v.text = d.field(field)
		}
	}
	d.eventType = d.field(event.EventType)
	if fault := d.readTimes(); fault != nil {
		return fault
	}
	if fault := d.requireName(event.EventType.String(), d.eventType); fault != nil {
		return fault
	}
	return d.requireName(event.TenantID.String(), d.Event.Tenant)
}

// isUTF8 checks a property of the current record. The data of a CloudEvent may have come from base64.
func (d *Decoder) isUTF8(text []byte) bool { return d.allUTF8 && !d.cloud.present || utf8.Valid(text) }

func (d *Decoder) requireName(subject string, text []byte) *Fault {
	switch {
	case text == nil:
		return d.missing(subject)
	case !d.isUTF8(text):
		return valueFault(subject, text, notUTF8)
	}
	return d.refuseRounded(subject, text)
}

func (d *Decoder) missing(subject string) *Fault {
	if d.cloud.present {
		return &Fault{Subject: "the CloudEvent", Cause: "has no " + subject}
	}
	return &Fault{Subject: subject, Cause: "is missing"}
}

// refuseRounded refuses text such as 1.23457E+15, which a spreadsheet makes of a long id. It is
// written to be inlined, since nearly no text gets past its first test.
func (d *Decoder) refuseRounded(subject string, text []byte) *Fault {
	if len(text) > 3 && text[len(text)-3] == '+' {
		return d.rounded(subject, text)
	}
	return nil
}

func (d *Decoder) rounded(subject string, text []byte) *Fault {
	if d.layout != nil && files.Rounded(text) {
		return valueFault(subject, text, "was rounded by a spreadsheet; export that column as text")
	}
	return nil
}
