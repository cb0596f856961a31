package cdc

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"testing"

	"github.com/valyala/fastjson"
)

// Whatever a record holds, its changes have rows that are objects, with a name for each value.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		`{"op":"u","before":{"id":1},"after":{"id":2,"n":{"scale":2,"value":"A+g="}},` +
			`"source":{"table":"t","file":"b.1","pos":4,"gtid":"a:1"}}`,
		`{"schema":{"fields":[{"fields":[{"field":"n",` +
			`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3"}}]}]},` +
			`"payload":{"op":"d","before":{"n":"MDk="}}}`,
		`{"type":"UPDATE","table":"t","isDdl":false,"data":[{"id":"1","a":[1,{"b":null}]},{"id":"2"}],` +
			`"old":[{"id":"3"},null],"gtid":"0-1-5"}`,
		`{"type":"TRUNCATE","isDdl":true}`,
		`{"id":1,"\u0000":2,"__deleted":"true"}`,
		`{"schema":null,"payload":null}`,
		`{"op":"t","source":{"table":"t"}}`,
		`{"__op":"c","scale":0,"value":"AQ=="}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		value, err := fastjson.Parse(record)
		if err != nil {
			return
		}
		changes, err := Read(nil, value)
		for i := 0; i < len(changes) && err == nil; i++ {
			if changes[i].Before == nil && changes[i].After == nil {
				t.Errorf("change %d has no row", i)
			}
			for _, object := range []*fastjson.Value{changes[i].Before, changes[i].After} {
				var row Row
				row.Set(object)
				if object != nil && (object.Type() != fastjson.TypeObject || len(row.Columns()) != len(row.Values)) {
					t.Errorf("change %d has the row %s", i, object)
				}
			}
		}
	})
}

// What encoding/json puts into either envelope comes out again.
func FuzzEnvelopes(f *testing.F) {
	f.Add("t", "it's \"\\\u2028", "before", int64(1)<<53+1)
	f.Fuzz(func(t *testing.T, table, now, was string, offset int64) {
		type row map[string]string
		type source struct {
			Table string `json:"table"`
			File  string `json:"file"`
			Pos   int64  `json:"pos"`
		}
		spell := func(text string) string { return string([]rune(text)) } // as JSON does bytes that are not UTF-8
		for format, envelope := range map[Format]map[string]any{
			Debezium: {
				"op":     "u",
				"before": row{"a": was, "b": now},
				"after":  row{"a": now, "b": now},
				"source": source{table, "b.1", offset},
			},
			Canal: {"type": "UPDATE", "table": table, "data": []row{{"a": now, "b": now}}, "old": []row{{"a": was}}},
		} {
			record, err := json.Marshal(envelope)
			if err != nil {
				t.Fatal(err)
			}
			changes, err := Read(nil, fastjson.MustParseBytes(record))
			if err != nil || len(changes) != 1 {
				t.Fatalf("%s: %d changes, %v", record, len(changes), err)
			}
			c := changes[0]
			got := [4]string{c.Table, text(c.After, "a"), text(c.Before, "a"), text(c.Before, "b")}
			want := [4]string{spell(table), spell(now), spell(was), spell(now)}
			if got != want || c.Format != format || format == Debezium && c.Log.Offset != offset {
				t.Errorf("%s: got %+v", record, c)
			}
		}
	})
}

func FuzzDecimal(f *testing.F) {
	f.Add([]byte{0x80, 0}, 2)
	f.Add([]byte{0, 0xff}, 30)
	f.Fuzz(func(t *testing.T, raw []byte, scale int) {
		digits, ok := Decimal([]byte(base64.StdEncoding.EncodeToString(raw)), scale)
		if ok != (len(raw) > 0 && len(raw) <= 65 && scale >= 0 && scale <= 65) {
			t.Fatalf("%x at scale %d: %v", raw, scale, ok)
		} else if !ok {
			return
		}
		units := big.NewInt(int64(int8(raw[0])))
		for _, b := range raw[1:] {
			units.Add(units.Lsh(units, 8), big.NewInt(int64(b)))
		}
		want := new(big.Rat).SetFrac(units, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		if got, ok := new(big.Rat).SetString(digits); !ok || got.Cmp(want) != 0 {
			t.Errorf("%x at scale %d is %q, want %s", raw, scale, digits, want.FloatString(scale))
		}
	})
}
