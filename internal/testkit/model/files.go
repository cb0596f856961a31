package model

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

type contract struct {
	EventType   string `json:"event_type" parquet:"event_type"`
	TenantID    string `json:"tenant_id,omitempty" parquet:"tenant_id,optional"`
	Key         string `json:"idempotency_key,omitempty" parquet:"idempotency_key,optional"`
	OccurredAt  string `json:"occurred_at" parquet:"occurred_at"`
	RecordedAt  string `json:"recorded_at,omitempty" parquet:"recorded_at"`
	Quantity    string `json:"quantity,omitempty" parquet:"quantity,optional"`
	Unit        string `json:"unit,omitempty" parquet:"unit,optional"`
	Correction  string `json:"correction,omitempty" parquet:"correction,optional"`
	CorrectedAt string `json:"corrected_at,omitempty" parquet:"corrected_at,optional"`
	Dimensions  struct {
		Region string      `json:"region,omitempty" parquet:"region,optional"`
		User   string      `json:"user,omitempty" parquet:"user,optional"`
		Status json.Number `json:"status" parquet:"-"`
		Code   string      `json:"-" parquet:"status"`
	} `json:"dimensions" parquet:"dimensions"`
}

func (r Record) contract(spell func(time.Time) string) contract {
	c := contract{
		EventType: r.Type, TenantID: r.Tenant, Key: r.Key, OccurredAt: spell(r.Occurred), RecordedAt: spell(r.Arrival),
		Quantity: r.Quantity, Unit: r.Unit, Correction: r.Correction,
	}
	if r.Correction != "" {
		c.CorrectedAt = spell(r.CorrectedAt)
	}
	c.Dimensions.Region, c.Dimensions.User, c.Dimensions.Status, c.Dimensions.Code = r.Region, r.User, json.Number(
		r.Status,
	), r.Status
	return c
}

func inUTC(t time.Time) string      { return t.UTC().Format(time.RFC3339Nano) }
func withOffset(t time.Time) string { return t.In(Zone).Format("2006-01-02 15:04:05.000-07:00") }
func asEpoch(t time.Time) string    { return fmt.Sprint(t.UnixMilli()) }

func marshal[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the types here always marshal
	}
	return text
}

// JSON returns the record in the event format.
func (r Record) JSON() []byte { return marshal(r.contract(inUTC)) }

// Lines returns the records as JSON Lines.
func Lines(records []Record) (text []byte) {
	for _, r := range records {
		text = append(append(text, r.JSON()...), '\n')
	}
	return text
}

// Scatter shuffles the records into files of all formats in a folder.
func Scatter(random *rand.Rand, dir string, records []Record) error {
	records = slices.Clone(records)
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	names := []string{"jsonl", "json", "csv", "tsv", "parquet", "avro"}
	most := len(records)/5 + 1
	for i := random.IntN(len(names)); len(records) > 0; i++ {
		n := min(1+random.IntN(most), len(records))
		name := fmt.Sprint(i, ".", names[i%len(names)])
		content, err := encode(names[i%len(names)], records[:n], Pick(random, inUTC, withOffset, asEpoch))
		if err == nil {
			err = writeCompressed(filepath.Join(dir, name+Pick(random, "", "", ".gz", ".zst")), content)
		}
		records = records[n:]
		if err != nil {
			return err
		}
	}
	return nil
}

func encode(format string, records []Record, spell func(time.Time) string) ([]byte, error) {
	var out bytes.Buffer
	var rows []contract
	for _, r := range records {
		rows = append(rows, r.contract(spell))
	}
	var err error
	switch format {
	case "jsonl":
		return Lines(records), nil
	case "json":
		return json.MarshalIndent(rows, "", "  ")
	case "parquet":
		err = parquet.Write(&out, rows)
	case "avro":
		err = writeMessages(&out, records)
	default:
		err = writeTable(&out, format, rows)
	}
	return out.Bytes(), err
}

func writeTable(out *bytes.Buffer, format string, rows []contract) error {
	w := csv.NewWriter(out)
	if format == "tsv" {
		w.Comma, w.UseCRLF = '\t', true
	}
	table := [][]string{
		strings.Fields(
			"event_type tenant_id idempotency_key occurred_at recorded_at quantity unit correction corrected_at " +
				"dimensions.region dimensions.user dimensions.status",
		),
	}
	for _, c := range rows {
		table = append(table, []string{
			c.EventType, c.TenantID, c.Key, c.OccurredAt, c.RecordedAt, c.Quantity, c.Unit, c.Correction, c.CorrectedAt,
			c.Dimensions.Region, c.Dimensions.User, c.Dimensions.Code,
		})
	}
	return w.WriteAll(table)
}

// writeMessages leaves the arrival to the publish time.
func writeMessages(out *bytes.Buffer, records []Record) error {
	type message struct {
		ID          string    `avro:"message_id"`
		PublishTime time.Time `avro:"publish_time"`
		Data        []byte    `avro:"data"`
	}
	schema, err := avro.Parse(
		`{"type": "record", "name": "PubsubMessageWithMetadata", "fields": [{"name": "message_id", "type": "string"},
		{"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
	{"name": "data", "type": "bytes"}]}`,
	)
	if err != nil {
		return err
	}
	w, err := ocf.NewWriter(out, schema)
	if err != nil {
		return err
	}
	for _, r := range records {
		c := r.contract(inUTC)
		c.RecordedAt = ""
		err = errors.Join(
			err,
			w.Encode(&message{ID: fmt.Sprint(rand.Int64()), PublishTime: r.Arrival, Data: marshal(c)}),
		)
	}
	return errors.Join(err, w.Close())
}

func writeCompressed(path string, content []byte) error {
	switch filepath.Ext(path) {
	case ".gz":
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		if _, err := w.Write(content); errors.Join(err, w.Close()) != nil {
			return fmt.Errorf("compressing %s", path)
		}
		content = out.Bytes()
	case ".zst":
		w, err := zstd.NewWriter(nil)
		if err != nil {
			return err
		}
		content = w.EncodeAll(content, nil)
	}
	return os.WriteFile(path, content, 0o666)
}
