package tables

// MendedRejects takes the rejects of a file off the view rejects.
var MendedRejects = Table[Mended]{
	Name: "mended_rejects",
	Doc:  "The rejects that each backfill counted from another file, or dropped with --replace.",
}

// Mended is a rejected record that a run counted from another file.
type Mended struct {
	RunID    string `parquet:"run_id,dict" doc:"The run that counted it."`
	Digest   string `parquet:"digest,dict" doc:"A hash of the file in which it was rejected."`
	Position string `parquet:"position" doc:"Its place in that file."`
}
