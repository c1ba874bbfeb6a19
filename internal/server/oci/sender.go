package oci

import (
	"io"
	"net/http"
	"os"

	"github.com/kreg-dev/kreg/internal/server/store"
)

// fileSender sends a stored blob for http.ServeContent without losing sendfile.
// It counts the bytes first, so that a client that has them finds them in the record.
type fileSender struct {
	http.ResponseWriter
	blob  store.OpenedBlob
	count func(bytes int64)
	// checkErr is why the blob was cut off, if it was.
	checkErr error
}

func (s *fileSender) ReadFrom(r io.Reader) (int64, error) {
	// ServeContent gives the file itself, with a limit, unless several ranges were asked for.
	part, isLimited := r.(*io.LimitedReader)
	if !isLimited {
		part = &io.LimitedReader{R: r}
	}
	_, isFile := part.R.(*os.File)
	if !isLimited || !isFile {
		sent, err := s.sendChecked(r)
		s.count(sent)
		return sent, err
	}

	promised := part.N
	s.count(promised)
	sent, err := s.sendWhileChecking(part)
	if sent != promised {
		s.count(sent - promised)
	}
	return sent, err
}

// sendWhileChecking holds the last byte back while the blob is being hashed.
func (s *fileSender) sendWhileChecking(part *io.LimitedReader) (int64, error) {
	if s.blob.IsChecked() || part.N == 0 {
		return s.sendChecked(part)
	}
	sent, err := io.CopyN(s.ResponseWriter, part.R, part.N-1)
	if err != nil {
		return sent, err
	}
	last, err := s.sendChecked(io.LimitReader(part.R, 1))
	return sent + last, err
}

func (s *fileSender) sendChecked(r io.Reader) (int64, error) {
	s.checkErr = s.blob.Check()
	if s.checkErr != nil {
		return 0, s.checkErr
	}
	return io.Copy(s.ResponseWriter, r)
}

// streamSender passes each piece of a download on as soon as it is there.
type streamSender struct {
	http.ResponseWriter
	count func(bytes int64)
}

func (s *streamSender) ReadFrom(r io.Reader) (int64, error) {
	s.flush()
	return io.CopyBuffer(struct{ io.Writer }{s}, r, make([]byte, 256<<10))
}

func (s *streamSender) Write(p []byte) (int, error) {
	s.count(int64(len(p)))
	n, err := s.ResponseWriter.Write(p)
	s.flush()
	return n, err
}

func (s *streamSender) flush() {
	_ = http.NewResponseController(s.ResponseWriter).Flush() // a writer that cannot flush is only slower
}
