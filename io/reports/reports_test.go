package reports

import (
	"testing"

	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

func TestAReportThatARollbackSavesAgainCountsOnce(t *testing.T) {
	j := &job.Job{Reports: t.TempDir()}
	collector := new(Collector)
	total := tally.NewReport("")
	for _, id := range []string{"decode-1", "decode-2", "decode-1"} {
		report := tally.NewReport(id)
		report.Undated.Read = 10
		if err := Save(t.Context(), j, report); err != nil {
			t.Fatal(err)
		}
		if err := collector.Collect(j.Reports, total); err != nil {
			t.Fatal(err)
		}
	}
	if total.Undated.Read != 20 {
		t.Errorf("two segments of 10 records add up to %d", total.Undated.Read)
	}
}
