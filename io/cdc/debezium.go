package cdc

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/valyala/fastjson"

	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

func readDebezium(dst []Change, record, schema *fastjson.Value) ([]Change, error) {
	source := record.Get("source")
	operation := text(record, "op")
	c := Change{
		Format:   Debezium,
		Database: text(source, "db"),
		Table:    text(source, "table"),
		Before:   object(record, "before"),
		After:    object(record, "after"),
		Typed:    schema.GetArray("fields") != nil,
	}
	switch operation {
	case "c", "r", "u":
		if c.After == nil {
			return dst, errors.New("the change has no row under after")
		}
	case "d":
		c.After = nil
		if c.Before == nil {
			return dst, errors.New("the deletion has no row under before")
		}
	case "t":
		return append(dst, c), errTruncate
	case "m":
		return dst, nil
	default:
		return dst, fmt.Errorf("the change has the op %q, not c, r, u or d", operation)
	}
	var err error
	c.Log, err = readLog(record, source, operation)
	return append(dst, c), errors.Join(err, spellDecimals(c.Before, schema), spellDecimals(c.After, schema))
}

func readLog(record, source *fastjson.Value, operation string) (log document.Log, err error) {
	snapshot := text(source, "snapshot")
	log = document.Log{
		Offset:   source.GetInt64("pos"),
		Row:      source.GetInt64("row"),
		Server:   source.GetInt64("server_id"),
		Snapshot: operation == "r" || source.GetBool("snapshot") || snapshot != "" && snapshot != "false",
		Time:     cmp.Or(source.GetInt64("ts_ms"), record.GetInt64("ts_ms")),
	}
	if log.Snapshot {
		log.Time = cmp.Or(record.GetInt64("ts_ms"), log.Time)
	}
	if file := text(source, "file"); file != "" {
		err = log.SetFile(file)
	}
	if gtid := text(source, "gtid"); gtid != "" {
		err = errors.Join(err, log.SetGTIDs(gtid))
	}
	return log, err
}

// spellDecimals replaces the row's base64 decimals with their digits, where their scale is known.
func spellDecimals(row, schema *fastjson.Value) (err error) {
	scales := decimalScales(schema)
	row.GetObject().Visit(func(name []byte, v *fastjson.Value) {
		scale := scales[string(name)]
		encoded := v.GetStringBytes()
		if v.Exists("scale") && v.Exists("value") { // a VariableScaleDecimal
			scale = v.Get("scale").String()
			encoded = v.GetStringBytes("value")
		}
		if scale == "" || len(encoded) == 0 {
			return
		}
		digits, scaleErr := strconv.Atoi(scale)
		if number, ok := Decimal(encoded, digits); ok && scaleErr == nil {
			*v = *new(fastjson.Arena).NewString(number)
		} else {
			err = fmt.Errorf("the column %s is not the base64 decimal that its schema promises", name)
		}
	})
	return err
}

// decimalScales returns the scale of each column that a schema calls a decimal.
func decimalScales(schema *fastjson.Value) map[string]string {
	parts := schema.GetArray("fields")
	if len(parts) == 0 {
		return nil
	}
	scales := map[string]string{}
	for _, part := range parts {
		// A flattened row's columns are at the top, and an envelope's within before and after.
		for _, column := range append([]*fastjson.Value{part}, part.GetArray("fields")...) {
			if string(column.GetStringBytes("name")) == "org.apache.kafka.connect.data.Decimal" {
				scales[text(column, "field")] = text(column, "parameters", "scale")
			}
		}
	}
	return scales
}

// Decimal spells a Kafka Connect decimal: base64 of a big-endian two's complement integer.
func Decimal(encoded []byte, scale int) (string, bool) {
	const mostDigits = 65 // of MySQL
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || len(raw) == 0 || len(raw) > mostDigits || scale < 0 || scale > mostDigits {
		return "", false
	}
	units := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		units.Sub(units, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return decimal.Format(units, scale), true
}
