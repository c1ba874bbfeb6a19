package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The garbage that may pile up between collections: headroom, but within these
// percentages of the live heap.
const (
	headroom               = 6 << 20
	minPercent, maxPercent = 25, 300
)

// TuneHeap sets the garbage collector of a process that is only a daemon, unless
// GOGC does. No one percentage suits it: while it serves, its heap is so small
// that it would collect all the time, and while it surveys a large store the same
// percentage would double its memory.
func TuneHeap() {
	if os.Getenv("GOGC") == "" {
		retune(struct{}{})
	}
}

func retune(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if bytes := live[0].Value.Uint64(); bytes > 0 {
		debug.SetGCPercent(int(min(max(100*headroom/bytes, minPercent), maxPercent)))
	}
	// An object that is garbage from the start brings a call after the next collection.
	runtime.AddCleanup(new([32]byte), retune, struct{}{})
}
