package api

import (
	"maps"
	"slices"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/web"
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
		key := append(wire.AppendQuoted(nil, name), ':')
		pair := warehouse.OptionalCell(values[name]).AppendJSON(key)
		pairs = append(pairs, string(pair))
	}
	return warehouse.Cell{Kind: warehouse.JSON, Text: "{" + strings.Join(pairs, ",") + "}"}
}

// answerWith pages the rows of an answer.
func answerWith[R any](a web.Args, facts cells, rows []R, row func(R) cells) web.Answer {
	answer := web.Answer{Facts: facts}
	for _, r := range web.Page(a, rows) {
		answer.Rows = append(answer.Rows, row(r))
	}
	return answer
}
