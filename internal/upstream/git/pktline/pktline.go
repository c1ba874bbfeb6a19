// Package pktline frames the messages of git's wire protocol. go-git's package
// of this name rejects the delimiter that version 2 of the protocol needs.
package pktline

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	headerSize = 4
	maxPacket  = 65520
	// maxBandData leaves room for the byte that names the band.
	maxBandData = maxPacket - headerSize - 1
)

// The bands of a side-band stream.
const (
	bandData  = 1
	bandError = 3
)

// Reader reads packets.
type Reader struct {
	source *bufio.Reader
	buffer []byte
	// Offset counts the bytes of the packets that were read.
	Offset int64
}

// NewReader returns a Reader that may read ahead in r.
func NewReader(r io.Reader) *Reader {
	return &Reader{source: bufio.NewReader(r)}
}

// packet returns the next payload, which is valid until the next call. A flush
// or a delimiter has none.
func (r *Reader) packet() ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r.source, header[:]); err != nil {
		return nil, unexpected(err)
	}
	length, err := strconv.ParseUint(string(header[:]), 16, 16)
	if err != nil {
		return nil, fmt.Errorf("%q does not start a packet of git's protocol", header)
	}
	size := max(int(length)-headerSize, 0)
	r.buffer = slices.Grow(r.buffer[:0], size)[:size]
	if _, err := io.ReadFull(r.source, r.buffer); err != nil {
		return nil, unexpected(err)
	}
	r.Offset += int64(headerSize + size)
	return r.buffer, nil
}

// unexpected accounts for every message saying where it ends.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Line returns the next line without its newline, or "" for a flush or a
// delimiter. The peer's ERR line is returned as an error.
func (r *Reader) Line() (string, error) {
	payload, err := r.packet()
	if err != nil {
		return "", err
	}
	line := strings.TrimSuffix(string(payload), "\n")
	if message, failed := strings.CutPrefix(line, "ERR "); failed {
		return "", fmt.Errorf("the server says %q", message)
	}
	return line, nil
}

// Section calls visit with each line up to the next flush or delimiter.
func (r *Reader) Section(visit func(line string) error) error {
	for {
		line, err := r.Line()
		if err != nil {
			return err
		}
		if line == "" {
			return nil
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

// SkipPast reads up to and including the line want.
func (r *Reader) SkipPast(want string) error {
	for {
		line, err := r.Line()
		if err != nil {
			return err
		}
		if line == want {
			return nil
		}
	}
}

// More reports whether any input is left.
func (r *Reader) More() bool {
	_, err := r.source.Peek(1)
	return err == nil
}

// CopyBand writes the data of a side-band stream to w, and drops its progress.
func (r *Reader) CopyBand(w io.Writer) error {
	for {
		payload, err := r.packet()
		if err != nil {
			return err
		}
		if len(payload) == 0 {
			return nil
		}
		switch payload[0] {
		case bandData:
			if _, err := w.Write(payload[1:]); err != nil {
				return err
			}
		case bandError:
			return fmt.Errorf("the server says %q", payload[1:])
		}
	}
}

// Writer writes packets. It keeps its first error for Close.
type Writer struct {
	buffer *bufio.Writer
}

// NewWriter returns a Writer that buffers until Close.
func NewWriter(w io.Writer) *Writer {
	return &Writer{buffer: bufio.NewWriter(w)}
}

// Line writes one line, made of words with a space between them.
func (w *Writer) Line(words ...string) {
	line := strings.Join(words, " ") + "\n"
	fmt.Fprintf(w.buffer, "%04x%s", headerSize+len(line), line)
}

// Flush ends a message.
func (w *Writer) Flush() {
	fmt.Fprint(w.buffer, "0000")
}

// Delimiter ends a section of a message.
func (w *Writer) Delimiter() {
	fmt.Fprint(w.buffer, "0001")
}

// Raw writes all of r with no framing.
func (w *Writer) Raw(r io.Reader) error {
	_, err := w.buffer.ReadFrom(r)
	return err
}

// Band writes all of r as a side-band stream.
func (w *Writer) Band(r io.Reader) error {
	data := make([]byte, maxBandData)
	for {
		n, readErr := r.Read(data)
		if n > 0 {
			fmt.Fprintf(w.buffer, "%04x%c", headerSize+1+n, bandData)
			if _, err := w.buffer.Write(data[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			w.Flush()
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// Close writes what is buffered. It leaves the underlying writer open.
func (w *Writer) Close() error {
	return w.buffer.Flush()
}
