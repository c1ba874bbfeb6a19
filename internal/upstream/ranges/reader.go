package ranges

import (
	"context"
	"errors"
	"io"
	"sync"
)

// reader reads its first connection up to the first part, and from there on only parts.
type reader struct {
	ctx    context.Context
	cancel context.CancelFunc
	free   chan []byte
	open   Open

	// mu lets Close come during a Read, as net/http's does for a request's body.
	mu sync.Mutex
	// head is the first connection. It is closed once the parts have taken over.
	head      io.ReadCloser
	takenOver bool
	// left is what has not been read.
	left Span
	// parts follow each other with no gap.
	parts []*part
}

// part is a span on its way into memory.
type part struct {
	Span
	buffer []byte
	// done is closed once buffer is filled, or err is set.
	done chan struct{}
	err  error
}

func (r *reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left.Start == r.left.End {
		return 0, io.EOF
	}
	r.askAhead()
	if len(r.parts) == 0 && r.takenOver {
		return 0, r.ctx.Err()
	}
	if len(r.parts) == 0 {
		return r.readHead(p, r.left.End)
	}
	first := r.parts[0]
	if r.left.Start < first.Start {
		return r.readHead(p, first.Start)
	}
	<-first.done
	switch {
	case first.err == nil:
		return r.readPart(p, first), nil
	case r.takenOver:
		return 0, first.err
	}
	r.cancel()
	r.dropParts()
	return r.readHead(p, r.left.End)
}

func (r *reader) readHead(p []byte, end int64) (int, error) {
	n, err := r.head.Read(p[:min(int64(len(p)), end-r.left.Start)])
	r.left.Start += int64(n)
	return n, err
}

func (r *reader) readPart(p []byte, first *part) int {
	if !r.takenOver {
		r.takenOver = true
		_ = r.head.Close()
	}
	n := copy(p, first.buffer[r.left.Start-first.Start:first.End-first.Start])
	r.left.Start += int64(n)
	if r.left.Start < first.End {
		return n
	}
	next := r.parts[len(r.parts)-1].End
	r.parts = r.parts[1:]
	if next < r.left.End {
		r.ask(next, first.buffer)
	} else {
		r.free <- first.buffer
	}
	return n
}

// askAhead adds as many parts as there is memory for.
func (r *reader) askAhead() {
	for len(r.parts) < maxAhead && r.ctx.Err() == nil {
		next := r.left.Start + partSize
		if len(r.parts) > 0 {
			next = r.parts[len(r.parts)-1].End
		}
		if next >= r.left.End {
			return
		}
		select {
		case buffer := <-r.free:
			r.ask(next, buffer)
		default:
			return
		}
	}
}

func (r *reader) ask(start int64, buffer []byte) {
	if buffer == nil {
		buffer = make([]byte, partSize)
	}
	span := Span{Start: start, End: min(start+partSize, r.left.End)}
	asked := &part{Span: span, buffer: buffer, done: make(chan struct{})}
	r.parts = append(r.parts, asked)
	go func() {
		defer close(asked.done)
		asked.err = r.fill(asked)
	}()
}

func (r *reader) fill(asked *part) error {
	body, err := r.open(r.ctx, asked.Span)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, asked.buffer[:asked.End-asked.Start])
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// dropParts needs the context to have ended.
func (r *reader) dropParts() {
	for _, dropped := range r.parts {
		<-dropped.done
		r.free <- dropped.buffer
	}
	r.parts = nil
}

func (r *reader) Close() error {
	r.cancel()
	err := r.head.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropParts()
	return err
}
