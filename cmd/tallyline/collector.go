package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastGarbage is what the collector waits for. A pipeline's small heap would else be collected ten times a second.
const leastGarbage = 96 << 20

// paceCollector sets GOGC for that, now and after each collection, unless the user has set it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(100, 100*leastGarbage/max(live[0].Value.Uint64(), 4<<20))))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{})
}
