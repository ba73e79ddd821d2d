package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The garbage that may lie between two collections is as much as is live, within these bounds.
	leastGarbage = 7 << 20
	mostGarbage  = 20 << 20
	// Less may lie there if the heap would pass heapBudget. The rest of belay takes about 60 MiB beside it.
	heapBudget = 88 << 20
	// leastPercent bounds the collector's share of the time, however much is live.
	leastPercent = 10
	// smallestHeap is the runtime's floor for the live heap, when it sets a goal.
	smallestHeap = 4 << 20
)

// paceCollector replaces Go's rule, which lets the heap double. That collects several times
// before the first request, and in a huge tree doubles what undo knows of each file.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(0)
	}
}

// pace sets the goal for a live heap, and again after each collection.
func pace(live uint64) {
	debug.SetGCPercent(gcPercent(live))
	runtime.AddCleanup(new(*byte), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		pace(sample[0].Value.Uint64())
	}, struct{}{})
}

func gcPercent(live uint64) int {
	live = max(live, smallestHeap)
	garbage := min(max(live, leastGarbage), mostGarbage, heapBudget-min(live, heapBudget))
	return max(int(100*garbage/live), leastPercent)
}
