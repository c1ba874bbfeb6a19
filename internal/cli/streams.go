package cli

import (
	"io"

	"golang.org/x/term"
)

// Streams are a run's standard input and outputs. Results go to Out, and
// progress to Err.
type Streams struct {
	In  io.Reader
	Out io.Writer
	Err io.Writer
}

// isTerminal takes one of the Streams.
func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}
