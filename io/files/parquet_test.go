package files

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/decimal"
)

func parquetFile[T any](rows ...T) string {
	var file strings.Builder
	check(parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(7000)))
	return file.String()
}

func TestParquetColumnsKeepTheirDigits(t *testing.T) {
	type item struct{ SKU string }
	type row struct {
		Text     string
		Missing  *string
		Flag     bool
		Signed   int32
		Unsigned uint64
		Single   float32
		Double   float64
		NaN      float64
		Cents    int64    `parquet:",decimal(2:18)"`
		Wide     [16]byte `parquet:",decimal(18:38)"`
		Millis   int64    `parquet:",timestamp(millisecond)"`
		Local    int64    `parquet:",timestamp(microsecond:local)"`
		Nanos    int64    `parquet:",timestamp(nanosecond)"`
		Spark    deprecated.Int96
		Day      int32    `parquet:",date"`
		UUID     [16]byte `parquet:",uuid"`
		Nested   item
		Tags     map[string]string
		Items    []item `parquet:",list"`
		Repeated []int64
	}
	const digits = "-12345678901234567890.123456789012345678"
	wide, err := decimal.Parse([]byte(digits))
	check(err)
	at := time.Date(2026, 3, 12, 8, 15, 30, 123456789, time.UTC)
	got, err := readFile(t, "e.parquet", parquetFile(row{
		Text:     "a\"\n\\é",
		Flag:     true,
		Signed:   -5,
		Unsigned: math.MaxUint64,
		Single:   0.1,
		Double:   0.1,
		NaN:      math.NaN(),
		Cents:    -105,
		Wide:     [16]byte(wide.AppendBytes(nil)),
		Millis:   at.UnixMilli(),
		Local:    at.UnixMicro(),
		Nanos:    at.UnixNano(),
		Spark:    deprecated.Int96{1e9, 0, 2440588 + 20524},
		Day:      20524,
		UUID:     [16]byte{15: 1},
		Nested: item{
			"n",
		},
		Tags:     map[string]string{"env": "prod", "team": "x"},
		Items:    []item{{"p"}, {"q"}},
		Repeated: []int64{7, 8},
	}), Hints{})
	if err != nil || len(got.records) != 1 {
		t.Fatal(got, err)
	}
	var values map[string]string
	check(json.Unmarshal([]byte(strings.TrimPrefix(got.records[0], "row 1: ")), &values))
	if diff := cmp.Diff(map[string]string{
		"Text":        "a\"\n\\é",
		"Flag":        "true",
		"Signed":      "-5",
		"Unsigned":    "18446744073709551615",
		"Single":      "0.1",
		"Double":      "0.1",
		"NaN":         "NaN",
		"Cents":       "-1.05",
		"Wide":        digits,
		"Millis":      "2026-03-12T08:15:30.123Z",
		"Local":       "2026-03-12T08:15:30.123456",
		"Nanos":       "2026-03-12T08:15:30.123456789Z",
		"Spark":       "2026-03-12T00:00:01Z",
		"Day":         "2026-03-12",
		"UUID":        "00000000-0000-0000-0000-000000000001",
		"Nested.SKU":  "n",
		"Tags.env":    "prod",
		"Tags.team":   "x",
		"Items.0.SKU": "p",
		"Items.1.SKU": "q",
		"Repeated.0":  "7",
		"Repeated.1":  "8",
	}, values); diff != "" {
		t.Error(diff)
	}
}

func TestParquetListsAndMapsAreNumberedAfreshInEachRow(t *testing.T) {
	type row struct {
		Grid  [][]int32 `parquet:",list"`
		Sizes map[int32]string
		Items []struct{ Tags []string }
		Maps  []map[string]map[string]int32 `parquet:",list"`
	}
	wantRecords(t, "e.parquet", parquetFile(
		row{Grid: [][]int32{{1, 2}, {}, {3}}, Sizes: map[int32]string{7: "s", 9: "l"}},
		row{},
		row{Maps: []map[string]map[string]int32{{"a": {}, "b": {"x": 1, "y": 2}}, {}, {"c": {"z": 3}}}},
		row{
			Grid:  [][]int32{{4}},
			Sizes: map[int32]string{8: "m"},
			Items: []struct{ Tags []string }{{[]string{"a", "b"}}, {[]string{"c"}}},
		},
	),
		`row 1: {"Grid.0.0":"1","Grid.0.1":"2","Grid.2.0":"3","Sizes.7":"s","Sizes.9":"l"}`,
		`row 2: {}`,
		`row 3: {"Maps.0.b.x":"1","Maps.0.b.y":"2","Maps.2.c.z":"3"}`,
		`row 4: {"Grid.0.0":"4","Sizes.8":"m","Items.0.Tags.0":"a","Items.0.Tags.1":"b","Items.1.Tags.0":"c"}`)
}

func TestAnEmptyRowGroupIsPassedOver(t *testing.T) {
	// As Arrow writes one: with a dictionary, and no place for its data.
	content := parquetFile(struct{ ID string }{"a"})
	file, err := parquet.OpenFile(strings.NewReader(content), int64(len(content)))
	check(err)
	metadata := file.Metadata()
	metadata.RowGroups = append(metadata.RowGroups,
		format.RowGroup{Columns: []format.ColumnChunk{{MetaData: format.ColumnMetaData{DictionaryPageOffset: 4}}}})
	wantRecords(t, "e.parquet", withFooter([]byte(content[4:]), marshal(metadata)), `row 1: {"ID":"a"}`)
}

func TestParquetRowsAcrossGroupsAndChunks(t *testing.T) {
	rows := make([]struct{ ID string }, 30_000)
	want := make([]string, 30_000)
	for i := range rows {
		rows[i].ID = fmt.Sprint(i)
		want[i] = fmt.Sprintf(`row %d: {"ID":"%d"}`, i+1, i)
	}
	wantRecords(t, "e.parquet", parquetFile(rows...), want...)
	wantRecords(t, "e.parquet", parquetFile(rows[:0]...))
}
