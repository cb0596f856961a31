package bigquery

import (
	"github.com/parquet-go/parquet-go"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

// The Storage Write API takes a date as days and a timestamp as microseconds, as Parquet stores them,
// and a BIGNUMERIC as its digits.
var protoTypes = map[tables.ColumnType]descriptorpb.FieldDescriptorProto_Type{
	tables.Text:      descriptorpb.FieldDescriptorProto_TYPE_STRING,
	tables.Decimal:   descriptorpb.FieldDescriptorProto_TYPE_STRING,
	tables.Integer:   descriptorpb.FieldDescriptorProto_TYPE_INT64,
	tables.Timestamp: descriptorpb.FieldDescriptorProto_TYPE_INT64,
	tables.Date:      descriptorpb.FieldDescriptorProto_TYPE_INT32,
	tables.Boolean:   descriptorpb.FieldDescriptorProto_TYPE_BOOL,
}

func descriptorOf(columns []tables.Column) *descriptorpb.DescriptorProto {
	message := &descriptorpb.DescriptorProto{Name: new("Row")}
	for i, column := range columns {
		message.Field = append(message.Field, &descriptorpb.FieldDescriptorProto{
			Name:   new(column.Name),
			Number: new(int32(i + 1)),
			Type:   new(protoTypes[column.Type]),
			Label:  new(descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL),
		})
	}
	return message
}

// encodeRow writes a message of descriptorOf. A NULL is an absent field.
func encodeRow(columns []tables.Column, values []parquet.Value) (row []byte) {
	for i, value := range values {
		if value.IsNull() {
			continue
		}
		field := protowire.Number(i + 1)
		switch columns[i].Type {
		case tables.Text:
			row = appendText(row, field, value.ByteArray())
		case tables.Decimal:
			row = appendText(row, field, []byte(decimal.FromBytes(value.ByteArray()).String()))
		case tables.Boolean:
			row = appendNumber(row, field, protowire.EncodeBool(value.Boolean()))
		case tables.Date:
			row = appendNumber(row, field, uint64(value.Int32()))
		case tables.Integer, tables.Timestamp:
			row = appendNumber(row, field, uint64(value.Int64()))
		}
	}
	return row
}

func appendText(row []byte, field protowire.Number, text []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(row, field, protowire.BytesType), text)
}

func appendNumber(row []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(row, field, protowire.VarintType), n)
}
