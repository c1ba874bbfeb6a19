package interrupt

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReaderPassesBytesOn(t *testing.T) {
	text := strings.Repeat("some text ", 1000)
	if err := iotest.TestReader(Reader(t.Context(), strings.NewReader(text)), []byte(text)); err != nil {
		t.Error(err)
	}
}

// silent interrupts its reader, and then says nothing until the test ends.
type silent struct {
	t         *testing.T
	interrupt func()
}

func (s silent) Read([]byte) (int, error) {
	s.interrupt()
	<-s.t.Context().Done()
	return 0, io.EOF
}

func TestReadThatWaitsEndsWithTheContext(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	if _, err := io.ReadAll(Reader(ctx, silent{t, interrupt})); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPipeKeepsItsDescriptor(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	if file, ok := Reader(t.Context(), r).(interface{ Fd() uintptr }); !ok || file.Fd() != r.Fd() {
		t.Error("the reader does not give the pipe's descriptor")
	}
}
