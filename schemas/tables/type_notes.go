package tables

import "tallyline/schemas/calendar"

// TypeNotes lets a close tell a meter that had no events from one that left them all out.
var TypeNotes = Table[TypeNote]{
	Name: "type_notes",
	Doc:  "The event types that each day of a backfill had, and why meters left out their first events.",
}

// TypeNote says that a day had events of a type or, with a meter, why that left some out.
type TypeNote struct {
	RunID     string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Day       calendar.Day `parquet:"day,date" doc:"The billing day."`
	EventType string       `parquet:"event_type,dict" doc:"The event type, whether or not a meter takes it."`
	Meter     string       `parquet:"meter,dict" doc:"The meter that left events out; else empty."`
	Reason    string       `parquet:"reason,dict" doc:"With a meter, the property and what is wrong with it."`
	Samples   int64        `parquet:"samples" doc:"With a meter, how many of the sampled events had that reason."`
}
