package tables

import "tallyline/schemas/calendar"

// Usage is one series in one window.
type Usage struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Definition  string       `parquet:"definition,dict" doc:"A digest of the meter's definition."`
	Lineage     string       `parquet:"lineage,dict" doc:"In fast rows, the same for streams that count the same events alike."`
	Aggregation string       `parquet:"aggregation,dict" doc:"The meter's aggregation."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	TenantID    string       `parquet:"tenant_id,plain" doc:"The tenant."`
	Dimensions  string       `parquet:"dimensions,plain" doc:"The groupBy values, as JSON with sorted keys."`
	Unit        string       `parquet:"unit,dict" doc:"The unit, for a meter that reads the quantity; else empty."`
	Value       Number       `parquet:"value,decimal(18:38)" doc:"The value; NULL if its sum overflowed."`
	Events      int64        `parquet:"events" doc:"The number of events behind the value."`
	Total       Number       `parquet:"total,decimal(18:38)" doc:"The sum, where the value is made from it, as an average is."`
	LatestAt    int64        `parquet:"latest_at" doc:"Where the aggregation goes by time, when the event with the value occurred, in Unix nanoseconds."`
}

// Member is one distinct value of a series that counts them, in one window.
type Member struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	TenantID    string       `parquet:"tenant_id,plain" doc:"The tenant."`
	Dimensions  string       `parquet:"dimensions,plain" doc:"The groupBy values."`
	Unit        string       `parquet:"unit,dict" doc:"The unit."`
	Lineage     string       `parquet:"lineage,dict" doc:"As in the rows of usage."`
	Member      string       `parquet:"member,plain" doc:"The value, as text."`
}

// Reject is a record that no meter could read, or a value that one meter could not.
type Reject struct {
	RunID       string        `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Key         string        `parquet:"key" doc:"The same for each delivery of a message, and within a meter and window; else empty."`
	Reason      string        `parquet:"reason" doc:"What is wrong."`
	Source      string        `parquet:"source,dict" doc:"The file."`
	Position    string        `parquet:"position" doc:"The place in the file."`
	Raw         string        `parquet:"raw" doc:"The record, up to 64 KB of it."`
	TenantID    *string       `parquet:"tenant_id" doc:"The tenant, where known."`
	Meter       *string       `parquet:"meter" doc:"The meter, if only its value was unreadable."`
	Day         *calendar.Day `parquet:"day,date" doc:"With a meter, the billing day."`
	WindowStart *Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of its window, where known."`
	ArrivedAt   *Micros       `parquet:"arrived_at,timestamp(microsecond)" doc:"The arrival, where known."`
	Identity    *string       `parquet:"identity" doc:"Eight bytes of the record's fingerprint, in hex, where its identity was readable."`

	DocumentKind    *string `parquet:"document_kind" doc:"For settle, the row's kind, where known."`
	DocumentID      *string `parquet:"document_id" doc:"For settle, the row's id, where known."`
	DocumentVersion Number  `parquet:"document_version,decimal(18:38)" doc:"For settle, the row's version, where known."`
}

// Late is an event that a stream left out of its window.
type Late struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Fingerprint string       `parquet:"fingerprint" doc:"A hash of the event's identity."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	TenantID    string       `parquet:"tenant_id" doc:"The tenant."`
	EventType   string       `parquet:"event_type,dict" doc:"The event's type."`
	OccurredAt  Micros       `parquet:"occurred_at,timestamp(microsecond)" doc:"When it happened."`
	ArrivedAt   Micros       `parquet:"arrived_at,timestamp(microsecond)" doc:"When it arrived."`
	Missed      bool         `parquet:"missed" doc:"It arrived on time, but reached the pipeline after its window had gone."`
}

// Divergence is a series and window whose fast and final values differ.
type Divergence struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	TenantID    string       `parquet:"tenant_id" doc:"The tenant."`
	Dimensions  string       `parquet:"dimensions" doc:"The groupBy values."`
	Unit        string       `parquet:"unit,dict" doc:"The unit."`
	FastValue   Number       `parquet:"fast_value,decimal(18:38)" doc:"The fast value; NULL if there is none."`
	FinalValue  Number       `parquet:"final_value,decimal(18:38)" doc:"The final value; NULL if there is none."`
	FastEvents  int64        `parquet:"fast_events" doc:"The events behind the fast value."`
	FinalEvents int64        `parquet:"final_events" doc:"The events behind the final value."`
	Cause       string       `parquet:"cause,dict" doc:"unexplained, or the causes that account for the difference exactly, joined by commas."`
	Amounts     string       `parquet:"amounts" doc:"JSON with what each cause adds to the fast value to give the final one."`
}

// Expected is what a stream should have made of a series and window, where that is not the final row.
type Expected struct {
	RunID       string       `parquet:"run_id,dict" doc:"The backfill or recount that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	TenantID    string       `parquet:"tenant_id,plain" doc:"The tenant."`
	Dimensions  string       `parquet:"dimensions,plain" doc:"The groupBy values."`
	Unit        string       `parquet:"unit,dict" doc:"The unit."`
	Value       Number       `parquet:"value,decimal(18:38)" doc:"The fast value to expect; NULL if none."`
	Events      int64        `parquet:"events" doc:"The events behind that."`
	Cause       string       `parquet:"cause,dict" doc:"Why the final row differs."`
	Amounts     string       `parquet:"amounts,plain" doc:"As in divergence_rows."`
	Differing   *int64       `parquet:"differing_events" doc:"The events that those causes concern; NULL in rows of the first release."`
}

// The causes of divergence that a backfill cannot know of.
const (
	CauseDefinition  = "definition"
	CauseUnexplained = "unexplained"
)

// Finding is a tenant's meter and day for which a reconcile raised an alarm.
type Finding struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Finding     string       `parquet:"finding" doc:"Its id, as in the summary and the webhook's post."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	TenantID    string       `parquet:"tenant_id" doc:"The tenant."`
	Unit        string       `parquet:"unit,dict" doc:"The unit."`
	Unexplained int64        `parquet:"unexplained_rows" doc:"The series and windows that differ without a cause. If none does, the explained ones are past the tolerance."`
	FastEvents  int64        `parquet:"fast_events" doc:"The events behind the fast values that were compared."`
	FinalEvents int64        `parquet:"final_events" doc:"The events behind the final ones."`
}

// Alert is a finding that has been sent to the webhook.
type Alert struct {
	RunID   string `parquet:"run_id,dict" doc:"The run that sent it."`
	Finding string `parquet:"finding" doc:"Its id."`
}

// Source is a file that a run read.
type Source struct {
	RunID  string `parquet:"run_id,dict" doc:"The run."`
	Source string `parquet:"source" doc:"The file's path."`
	Digest string `parquet:"digest" doc:"A hash of the file's content."`
	Path   string `parquet:"path" doc:"The file's absolute path."`

	Partial  *bool   `parquet:"partial" doc:"For a backfill, whether some days of the file were left without up-to-date numbers."`
	Latest   *Micros `parquet:"latest,timestamp(microsecond)" doc:"Under input.overlap: replace, when the last of its rows occurred."`
	Size     *int64  `parquet:"size" doc:"For a backfill, the bytes of its content, before compression."`
	Extends  *string `parquet:"extends" doc:"The earlier contents that it begins with, each as digest:bytes, joined by commas."`
	SetAside *int64  `parquet:"set_aside" doc:"Its records that are rejects because files that they need no longer exist."`
	Waiting  *int64  `parquet:"waiting" doc:"Its records that are rejects until another delivery of their identity is read."`
}

// RecordsSetAside returns the column SetAside, or zero.
func (s *Source) RecordsSetAside() int64 {
	if s.SetAside == nil {
		return 0
	}
	return *s.SetAside
}

// DaySource is a file on which a day's final numbers depend.
type DaySource struct {
	RunID  string       `parquet:"run_id,dict" doc:"The run."`
	Day    calendar.Day `parquet:"day,date" doc:"The billing day."`
	Source string       `parquet:"source" doc:"The file's path."`
	Digest string       `parquet:"digest" doc:"A hash of the file's content."`
}

// Identities is some of the identities that a file has on a day.
type Identities struct {
	RunID        string       `parquet:"run_id,dict" doc:"The run."`
	Source       string       `parquet:"source" doc:"The file's path."`
	OfDay        calendar.Day `parquet:"of_day,date" doc:"The billing day; 1970-01-01 for corrections."`
	FirstArrival Micros       `parquet:"first_arrival,timestamp(microsecond)" doc:"The earliest arrival among them."`
	LastArrival  Micros       `parquet:"last_arrival,timestamp(microsecond)" doc:"The latest."`
	Halves       string       `parquet:"halves,plain,uncompressed" doc:"Eight bytes of each one's fingerprint, in base64. They only say which files to read."`
}

// Claim is a stretch of one meter's windows within a day, and the run that answers for it.
type Claim struct {
	Kind       string       `parquet:"kind,dict" doc:"The kind of the run."`
	Revision   int64        `parquet:"revision" doc:"Rises with each run of the kind."`
	Meter      string       `parquet:"meter,dict" doc:"The meter's slug."`
	Day        calendar.Day `parquet:"day,date" doc:"The billing day."`
	From       Micros       `parquet:"covered_from,timestamp(microsecond)" doc:"The start of the first window."`
	To         Micros       `parquet:"covered_to,timestamp(microsecond)" doc:"The end of the last window."`
	RunID      string       `parquet:"run_id,dict" doc:"The run whose rows are current here."`
	Basis      string       `parquet:"basis,dict" doc:"A digest of the meter's definition, the final horizon and the allowed lateness. For a reconcile or a recount, the id of the backfill that it concerns."`
	Definition string       `parquet:"definition,dict" doc:"A digest of the meter's definition."`
	FastRules  string       `parquet:"fast_rules,dict" doc:"A digest of the meter's definition, the fast horizon and the allowed lateness."`
	Stale      bool         `parquet:"stale" doc:"A later run saw records or a definition that this one did not."`
	Awaits     string       `parquet:"awaits" doc:"The digests of the files with those records, joined by commas."`
}

// Span returns the claim's windows.
func (c *Claim) Span() calendar.Span { return calendar.Span{From: c.From.Nanos(), To: c.To.Nanos()} }

// Progress is how far a stream from Pub/Sub has got.
type Progress struct {
	RunID   string  `parquet:"run_id,dict" doc:"The run."`
	Archive string  `parquet:"archive,dict" doc:"The id of its archive."`
	Folder  string  `parquet:"folder,dict" doc:"Where that is, in the first row of a run."`
	Segment int64   `parquet:"segment" doc:"The last of the archive's segments whose late events and rejects are written."`
	Through Micros  `parquet:"complete_through,timestamp(microsecond)" doc:"The arrival time by which all windows that have closed are written."`
	Stamp   *string `parquet:"segment_stamp" doc:"For settle, what tells that segment from one with its number in a restored archive."`
}

// Run is one state of a run.
type Run struct {
	RunID          string  `parquet:"run_id" doc:"The run's id. Those of a kind sort by revision."`
	Kind           string  `parquet:"kind" doc:"backfill, stream, reconcile, recount, close, settle, alert or overflow."`
	Revision       int64   `parquet:"revision" doc:"Rises with each run of the kind, whatever the clocks say."`
	State          string  `parquet:"state" doc:"running, stopped, draft, published, reverted or failed. A stream that was killed stays running."`
	StartedAt      Micros  `parquet:"started_at,timestamp(microsecond)" doc:"When it started."`
	FinishedAt     *Micros `parquet:"finished_at,timestamp(microsecond)" doc:"When it ended."`
	RangeFrom      *Micros `parquet:"range_from,timestamp(microsecond)" doc:"The start of its first window."`
	RangeTo        *Micros `parquet:"range_to,timestamp(microsecond)" doc:"The end of its last window."`
	ConfigDigest   string  `parquet:"config_digest" doc:"A digest of all in the config that decides numbers."`
	Config         string  `parquet:"config" doc:"For a backfill, a stream or settle, that part of the config, as JSON."`
	Note           *string `parquet:"note" doc:"What it did, if it has no counts: publish, revert or recount a run, or close a period."`
	Error          *string `parquet:"error" doc:"Why it failed."`
	ArchiveThrough *Micros `parquet:"archive_through,timestamp(microsecond)" doc:"For a backfill of an archive, the newest arrival in that."`
	Read           int64   `parquet:"read" doc:"Records read."`
	Counted        int64   `parquet:"counted" doc:"Events that a meter counted."`
	Duplicate      int64   `parquet:"duplicate" doc:"Repeated deliveries."`
	Conflict       int64   `parquet:"conflict" doc:"Repeated deliveries that would have metered differently."`
	Corrected      int64   `parquet:"corrected" doc:"Voided or replaced events, and corrections that do not count themselves."`
	Unmatched      int64   `parquet:"unmatched" doc:"Events that no meter took."`
	OutOfRange     int64   `parquet:"out_of_range" doc:"Records of windows that the run did not claim."`
	Rejected       int64   `parquet:"rejected" doc:"Records that could not be read, were set aside, or are voids that wait for their event."`
	Late           int64   `parquet:"late" doc:"In a stream, events that arrived late."`
	Missed         int64   `parquet:"missed" doc:"In a stream, events that were on time but missed their window."`
}

// The kinds of run. Each has one writer at a time.
const (
	Backfill  = "backfill"
	Stream    = "stream"
	Reconcile = "reconcile"
	Recount   = "recount" // of a backfill's files under a stream's rules, for a reconcile
	Close     = "close"   // which takes its turn among backfills
)

// The states of a run.
const (
	Running   = "running"
	Published = "published"
	Stopped   = "stopped" // a stream from Pub/Sub, whose numbers stand
	Draft     = "draft"
	Reverted  = "reverted"
	Failed    = "failed"
)
