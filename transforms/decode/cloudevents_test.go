package decode

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tallyline/io/files"
	"tallyline/schemas/instant"
)

const (
	cloudMeters = `meters:
  - {slug: n, eventType: call, aggregation: COUNT}
  - {slug: m, eventType: call, aggregation: SUM, valueProperty: $.tokens, groupBy: {type: $.type}}`
	cloudCall = "t at 2026-03-12T08:15:30Z: n=1; "
)

func cloudWith(fields string) string {
	const envelope = `"specversion":"1.0","id":"1","source":"s","type":"call","subject":"t"`
	return merged(envelope+`,"time":"2026-03-12T08:15:30Z"`, fields)
}

func TestCloudEvents(t *testing.T) {
	encoded := func(data string) string {
		return `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"`
	}
	for fields, want := range map[string]string{
		``:                                 cloudCall + "m absent",
		`"data":{"tokens":5,"type":"out"}`: cloudCall + "m=5 out",
		`"data":{"tokens":5}`:              cloudCall + "m=5",
		`"data":"{\"tokens\":5}"`:          cloudCall + "m=5",
		`"data.tokens":"5"`:                cloudCall + "m=5", // as a Parquet struct is read
		`"data":"hello","tokens":5`:        cloudCall + "m absent",
		encoded(`{"tokens":5}`):            cloudCall + "m=5",
		encoded("\n{\"tokens\":5}"):        cloudCall + "m=5",
		encoded("\x89PNG"):                 cloudCall + "m absent",
		encoded(`{"tokens":5`):             "the record is not valid JSON",
		`"data_base64":"e30"`:              "data_base64 is not base64",
		`"subject":null`:                   "the CloudEvent has no subject",
		`"type":null`:                      "the CloudEvent has no type",
		`"time":null`:                      "the CloudEvent has no time",
		`"source":null`:                    "the CloudEvent has no identity: it needs a source and an id",
	} {
		if got := decodeOne(t, cloudMeters, cloudWith(fields)).String(); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
	first := decodeOne(t, cloudMeters, cloudWith(``)).Fingerprint
	for fields, same := range map[string]bool{
		`"data":{"idempotency_key":"k"}`: true,
		`"id":"2"`:                       false,
		`"source":"r"`:                   false,
	} {
		if got := decodeOne(t, cloudMeters, cloudWith(fields)).Fingerprint == first; got != same {
			t.Errorf("%s: same identity = %t", fields, got)
		}
	}
}

func TestCloudEventsInATable(t *testing.T) {
	for column, cell := range map[string]string{"data": `"{""tokens"":5}"`, "data.tokens": "5"} {
		header := "specversion,id,source,type,subject,time," + column
		row := "1.0,1,s,call,t,2026-03-12T08:15:30Z," + cell
		got, err := decodeFile(t, cloudMeters, "e.csv", header+"\n"+row)
		if err != nil || len(got) != 1 || got[0].String() != cloudCall+"m=5" {
			t.Errorf("%s: got %v, %v", column, got, err)
		}
	}
}

func TestMessagesArriveAtTheirPublishTime(t *testing.T) {
	const published = "2026-03-12T08:15:30Z"
	var file strings.Builder
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type": "record", "name": "PubsubMessage", "fields": [
		{"name": "publish_time", "type": {"type": "long", "logicalType": "timestamp-micros"}},
		{"name": "attributes", "type": {"type": "map", "values": "string"}}, {"name": "data", "type": "bytes"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, message := range []files.Message{
		{Data: []byte(cloudWith(`"time":null,"data":{"tokens":5}`))},
		{Data: []byte(`{"tokens":5}`), Attributes: map[string]string{
			"ce-specversion": "1.0", "ce-id": "1", "ce-source": "s", "ce-type": "call", "ce-subject": "t",
		}},
		{Data: []byte(callWith(`"tokens":5,"recorded_at":"2026-04-01"`))},
	} {
		message.PublishTime = time.Date(2026, 3, 12, 8, 15, 30, 0, time.UTC)
		if err := w.Encode(&message); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	got, err := decodeFile(t, cloudMeters, "e.avro", file.String())
	if err != nil || len(got) != 3 {
		t.Fatal(got, err)
	}
	for i, one := range got {
		if one.String() != cloudCall+"m=5" || instant.Format(one.Arrival) != published {
			t.Errorf("message %d: got %v, arrival %s", i+1, one, instant.Format(one.Arrival))
		}
	}
	if got[0].Fingerprint != got[1].Fingerprint || got[0].Content != got[1].Content {
		t.Error("one CloudEvent differs between structured and binary mode")
	}
}
