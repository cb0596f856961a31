package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestWrongRunnerFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	const dataflow = "--runner dataflow --project p --region r "
	const flink = "--runner flink --endpoint localhost:1 "
	for _, c := range []struct{ call, want string }{
		{"reconcile --runner spark", "not one of prism, direct, flink, dataflow"},
		{"reconcile --runner flink", "needs --endpoint"},
		{"reconcile --endpoint localhost:1", "--endpoint is for --runner flink"},
		{"reconcile --parallelism -2", "--parallelism is from 1"},
		{"reconcile --temp_location s3://b/t", "neither local nor in gs://"},
		{"reconcile " + flink + "--environment_type x", "not one of LOOPBACK"},
		{"reconcile " + flink + "--environment_type docker", "DOCKER needs --temp_location"},
		{"reconcile --runner dataflow", "needs --project and --region"},
		{"reconcile " + dataflow + "--temp_location temp", "needs --temp_location gs://"},
		{"reconcile " + dataflow + "--staging_location gs://b --update", "are for stream --subscription"},
		{"reconcile " + dataflow + "--staging_location gs://b --worker_binary main.go", "static Linux program"},
		{"backfill --input events " + dataflow + "--temp_location gs://b", "cannot open events"},
		{"stream --subscription s --archive gs://b " + dataflow + "--temp_location gs://b",
			"cannot write to the folder"},
	} {
		var out strings.Builder
		code := execute(t.Context(), strings.Fields(c.call), &out, &out)
		if code != exitWrongCall || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: exit code %d, and not %q but: %s", c.call, code, c.want, &out)
		}
	}
}

func TestTheTemplatesParametersAreFlagsOfStream(t *testing.T) {
	text, err := os.ReadFile("../../scripts/deployment/template-metadata.json")
	if err != nil {
		t.Fatal(err)
	}
	var metadata struct{ Parameters []struct{ Name string } }
	if err := json.Unmarshal(text, &metadata); err != nil || len(metadata.Parameters) == 0 {
		t.Fatalf("%v in %s", err, text)
	}
	for _, parameter := range metadata.Parameters {
		if newStream().Flags().Lookup(parameter.Name) == nil {
			t.Errorf("stream has no --%s", parameter.Name)
		}
	}
}
