package run

import (
	"os"
	"syscall"
)

func relayedSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// relay has nothing to do, since a console sends its events to every process on it.
type relay struct{}

func newRelay() *relay { return &relay{} }

func (*relay) forward(os.Signal, *os.Process) {}

func (*relay) close() {}

// Interrupt does nothing, since on Windows the exit code tells of an interrupt.
func Interrupt() {}
