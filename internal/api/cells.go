package api

import (
	"maps"
	"slices"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/wire"
)

type cells = []warehouse.Cell

func seconds(d time.Duration) warehouse.Cell { return warehouse.IntegerCell(int64(d / time.Second)) }

func moment(t time.Time) warehouse.Cell { return warehouse.TextCell(t.Format(time.RFC3339)) }

func names(all []string) warehouse.Cell {
	quoted := make([]string, len(all))
	for i, name := range all {
		quoted[i] = string(wire.AppendQuoted(nil, name))
	}
	return warehouse.Cell{Kind: warehouse.JSON, Text: "[" + strings.Join(quoted, ",") + "]"}
}

func keys(values map[string]*string) warehouse.Cell {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, string(warehouse.OptionalCell(values[name]).AppendJSON(append(wire.AppendQuoted(nil, name), ':'))))
	}
	return warehouse.Cell{Kind: warehouse.JSON, Text: "{" + strings.Join(pairs, ",") + "}"}
}
