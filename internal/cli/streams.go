package cli

import (
	"context"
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

// interruptible returns r's bytes until ctx ends, even if r is a silent pipe.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, r)
		w.CloseWithError(err)
	}()
	return out
}
