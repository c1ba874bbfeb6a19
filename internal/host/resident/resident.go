// Package resident keeps the daemon's resident memory small.
package resident

import (
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

const (
	// gcPercent is low, so that a survey of a large store stays small.
	gcPercent = 25
	// ballastSize keeps the tiny heap of plain reads from being collected all the time.
	ballastSize = 16 << 20
)

// Trim sets the process up for a long life, until end is called. The user's GOGC wins.
func Trim() (end func()) {
	unmapProgram()
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(gcPercent)
	// Unlike make, Grow never clears its memory, which would make it resident.
	ballast := new(strings.Builder)
	ballast.Grow(ballastSize)
	return func() { runtime.KeepAlive(ballast) }
}
