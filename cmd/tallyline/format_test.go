package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"tallyline/internal/demo"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"
	"tallyline/schemas/tables"
)

func TestFormatVersion1StillOpens(t *testing.T) {
	const dir = "../../testdata/format-1"
	topic, err := demo.NewTopic()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = topic.Close() })
	testscript.Run(t, testscript.Params{
		Dir: withOutputChecks(t, dir),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PUBSUB_EMULATOR_HOST", os.Getenv("PUBSUB_EMULATOR_HOST"))
			env.Setenv("SUBSCRIPTION", demo.Subscription)
			if err := os.CopyFS(env.WorkDir, os.DirFS(filepath.Join(dir, "site"))); err != nil {
				return err
			}
			return os.Rename(filepath.Join(env.WorkDir, "warehouse"), filepath.Join(env.WorkDir, "tallyline-warehouse"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"read-all": readAll, "until": queryUntil,
			"send": func(ts *testscript.TestScript, _ bool, args []string) {
				topic.Publish(demo.TopicName, []byte(args[0]), nil)
			},
		},
	})
}

// read-all reads each cell of each table and view.
func readAll(ts *testscript.TestScript, _ bool, _ []string) {
	house, err := locate.Warehouse(ts.MkAbs("tallyline-warehouse"))
	ts.Check(err)
	ctx := context.Background()
	reader, err := house.Read(ctx)
	ts.Check(err)
	defer reader.Close()
	names := tables.ViewNames()
	for _, table := range tables.All() {
		names = append(names, table.Name)
	}
	for _, name := range names {
		err := warehouse.Each(ctx, reader, "SELECT * FROM "+name, func([]warehouse.Cell) error { return nil })
		if err != nil {
			ts.Fatalf("%s: %v", name, err)
		}
	}
}

// until QUERY waits for a query to give true.
func queryUntil(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(300 * time.Millisecond) {
		ts.Check(ts.Exec("tallyline", "query", "--format=csv", args[0]))
		if strings.HasSuffix(ts.ReadFile("stdout"), "\ntrue\n") {
			return
		}
	}
	ts.Fatalf("it never held")
}
