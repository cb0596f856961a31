package rowfile_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
)

// randomRows gives each column a number of distinct values, and a share of NULLs, of its own.
func randomRows[R any](random *rand.Rand, n int) []R {
	rows := make([]R, n)
	for column := range reflect.TypeFor[R]().NumField() {
		distinct, nulls := []int{1, 3, 7, 300, 1 << 30}[random.IntN(5)], []float64{0, 0.01, 0.5, 1}[random.IntN(4)]
		for i := range rows {
			value, drawn := reflect.ValueOf(&rows[i]).Elem().Field(column), random.IntN(distinct)
			if value.Kind() == reflect.Pointer {
				if random.Float64() < nulls {
					continue
				}
				value.Set(reflect.New(value.Type().Elem()))
				value = value.Elem()
			}
			switch value.Kind() {
			case reflect.String:
				value.SetString(strings.Repeat(fmt.Sprint("é", drawn), drawn%3))
			case reflect.Bool:
				value.SetBool(drawn%2 == 1)
			case reflect.Array:
				value.Index(drawn % value.Len()).SetUint(uint64(drawn % 256))
			default:
				value.SetInt(int64(drawn - 2))
			}
		}
	}
	return rows
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func readAll[R any](path string) (all []R, err error) {
	err = rowfile.Each(path, func(rows []R) error {
		all = append(all, rows...)
		return nil
	})
	return all, err
}

// statistics lists each column's NULLs, and the bounds of those that have them in the first file.
func statistics(t *testing.T, paths ...string) (lists [2][]string) {
	bounded := map[int]bool{}
	for i, path := range paths {
		content := string(must(os.ReadFile(path))(t))
		for _, group := range must(parquet.OpenFile(strings.NewReader(content), int64(len(content))))(t).RowGroups() {
			for column, chunk := range group.ColumnChunks() {
				least, most, known := chunk.(*parquet.FileColumnChunk).Bounds()
				kind := chunk.Type().Kind()
				if lists[i] = append(lists[i], fmt.Sprint(chunk.(*parquet.FileColumnChunk).NullCount())); i == 0 {
					bounded[column] = known || kind != parquet.ByteArray && kind != parquet.FixedLenByteArray
				}
				if bounded[column] {
					lists[i] = append(lists[i], fmt.Sprint(column, least, most, known))
				}
			}
		}
	}
	return lists
}

func agreeWithLibrary[R any](t *testing.T, table tables.Table[R]) {
	for seed, n := range []int{0, 1, 9, 257, 700, 40_000} {
		rows := randomRows[R](rand.New(rand.NewPCG(uint64(seed), 0)), n)
		ours, theirs := must(rowfile.Write(t.TempDir(), table, rows[:n/3], nil, rows[n/3:]))(t), filepath.Join(t.TempDir(), "library")
		if err := parquet.WriteFile(theirs, rows); err != nil {
			t.Fatal(err)
		}
		groups := filepath.Join(t.TempDir(), "groups")
		if err := parquet.WriteFile(groups, rows, parquet.MaxRowsPerRowGroup(500)); err != nil {
			t.Fatal(err)
		}
		for how, got := range map[string][]R{
			"read by the library": must(parquet.ReadFile[R](ours))(t), "read again": must(readAll[R](ours))(t), "written by the library": must(readAll[R](groups))(t),
		} {
			if !slices.EqualFunc(rows, got, func(a, b R) bool { return reflect.DeepEqual(a, b) }) {
				t.Errorf("%d rows of %s differ when %s", n, table.Name, how)
			}
		}
		if lists := statistics(t, ours, theirs); !slices.Equal(lists[0], lists[1]) {
			t.Errorf("statistics of %d rows of %s (-library +ours):\n%s", n, table.Name, cmp.Diff(lists[1], lists[0]))
		}
	}
}

func TestFilesAgreeWithTheLibrary(t *testing.T) {
	agreeWithLibrary(t, tables.FinalRows)
	agreeWithLibrary(t, tables.RejectRows)
	agreeWithLibrary(t, tables.IdentityBlocks)
	agreeWithLibrary(t, tables.DocumentRows)
	agreeWithLibrary(t, tables.AccountRows)
}

func TestColumnsMayBeAbsentNullableOrOfAnotherType(t *testing.T) {
	type nullable struct {
		Segment *int64  `parquet:"segment"`
		Party   *string `parquet:"party"`
		Extra   string  `parquet:"extra"`
	}
	type narrow struct {
		Segment int32 `parquet:"segment"`
	}
	first, second := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
	if parquet.WriteFile(first, []nullable{{Party: new("a")}, {Segment: new(int64(7))}}) != nil || parquet.WriteFile(second, []narrow{{-3}}) != nil {
		t.Fatal("cannot write")
	}
	got := append(must(readAll[tables.Entry](first))(t), must(readAll[tables.Entry](second))(t)...)
	if diff := cmp.Diff([]tables.Entry{{Party: "a"}, {Segment: 7}, {Segment: -3}}, got); diff != "" {
		t.Error(diff)
	}
}
