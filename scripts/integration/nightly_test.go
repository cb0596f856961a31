//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestTheNightlyJobBackfillsAndFailsOnALossInAnOlderDay(t *testing.T) {
	prismLane.join(t)
	s := newSite(t, "meters: [{slug: calls, eventType: call, aggregation: COUNT}]\n")
	s.check(os.Mkdir(filepath.Join(s.dir, "events"), 0o777))
	lastWeek := time.Now().AddDate(0, 0, -7).Format(time.RFC3339)
	add := func(id string) {
		s.write("events/"+id+".csv",
			fmt.Appendf(nil, "event_type,tenant_id,event_id,occurred_at\ncall,a,%s,%s\n", id, lastWeek))
	}
	script, err := filepath.Abs("../deployment/nightly")
	s.check(err)
	nightly := func(code int, final string) {
		cmd := exec.CommandContext(t.Context(), script, "events", "--warehouse="+s.warehouse)
		cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		if got := s.rows("SELECT SUM(value) FROM usage_final")[0][0]; cmd.ProcessState.ExitCode() != code ||
			got != final {
			t.Fatalf("it gave %v and a final number of %s:\n%s", err, got, out)
		}
	}
	add("seen")
	s.run("stream", "--replay", "events")
	nightly(0, "1")
	add("lost")
	nightly(3, "2")
}
