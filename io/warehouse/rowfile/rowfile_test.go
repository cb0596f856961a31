package rowfile_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

func roundTrip[R any](t *testing.T, table tables.Table[R], rows []R) {
	t.Helper()
	path, err := rowfile.Write(t.TempDir(), table, rows[:100], rows[100:])
	if err != nil {
		t.Fatal(err)
	}
	read := 0
	err = rowfile.Each(path, func(got []R) error {
		if diff := cmp.Diff(rows[read:read+len(got)], got); diff != "" {
			t.Fatalf("from row %d (-want +got):\n%.2000s", read, diff)
		}
		read += len(got)
		return nil
	})
	if err != nil || read != len(rows) {
		t.Fatalf("read %d of %d rows: %v", read, len(rows), err)
	}
}

func TestEveryPatternOfNullsSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	usage := make([]tables.Usage, 6000)
	rejects := make([]tables.Reject, 6000)
	for i := 0; i < len(usage)-4; i += 4 + random.IntN(100) {
		for at := i; at <= i+random.IntN(4); at++ {
			usage[at].Total = tables.Number(decimal.FromInt(int64(at % 3)).AppendBytes(nil))
			rejects[at].Meter = new("calls")
			rejects[at].ArrivedAt = new(tables.Micros(at))
		}
	}
	roundTrip(t, tables.FinalRows, usage)
	roundTrip(t, tables.RejectRows, rejects)
}

func TestADamagedFileIsNamed(t *testing.T) {
	path, err := rowfile.Write(t.TempDir(), tables.Sources, []tables.Source{{RunID: "r"}})
	if err == nil {
		err = os.Truncate(path, 50)
	}
	if err != nil {
		t.Fatal(err)
	}
	err = rowfile.Each(path, func([]tables.Source) error { return nil })
	if err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("got %v", err)
	}
}
