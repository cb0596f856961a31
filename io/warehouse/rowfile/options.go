package rowfile

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"

	"tallyline/schemas/tables"
)

// pruningText is the columns of text by whose bounds a query can skip files.
var pruningText = []string{"run_id", "meter"}

func optionsFor(table tables.Description) []parquet.WriterOption {
	options := []parquet.WriterOption{parquet.Compression(new(quickSnappy)), parquet.DataPageStatistics(false)}
	for _, column := range table.Columns {
		otherText := column.Type == tables.Text && !slices.Contains(pruningText, column.Name)
		if column.Type == tables.Decimal || otherText {
			options = append(options, parquet.SkipPageBounds(column.Name))
		}
	}
	return options
}

// quickSnappy writes the same format as the library's codec, which searches harder for a little less size.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}
