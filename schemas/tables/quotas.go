package tables

// QuotaRows lets views know the config's quotas.
var QuotaRows = Table[Limit]{
	Name: "quota_rows",
	Doc: "The limits of each meter, as of each run whose config changed them. " +
		"The newest revision is current.",
}

// Limit is one limit of a quota.
type Limit struct {
	RunID    string  `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter    string  `parquet:"meter,dict" doc:"The meter's slug."`
	Revision int64   `parquet:"revision" doc:"Rises with each change of the meter's limits."`
	Digest   string  `parquet:"digest,dict" doc:"A digest of all of those limits; empty if there are none any more."`
	Period   string  `parquet:"period,dict" doc:"day or month."`
	TenantID *string `parquet:"tenant_id" doc:"The tenant; NULL for all that have no row of their own."`
	Quota    Number  `parquet:"quota,decimal(18:38)" doc:"The limit."`
}

// Alerting is the kind of run that sends quotas' alerts.
const Alerting = "alert"
