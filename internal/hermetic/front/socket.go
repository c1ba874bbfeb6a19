package front

import (
	"errors"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "docker.sock"
	// longestSocketPath is the limit on macOS, which has the lowest.
	longestSocketPath = 103
)

// socket is a listener that only this user can reach, by the mode of its folder.
type socket struct {
	net.Listener
	// ownDir is set if the socket needed a folder of its own.
	ownDir string
}

func listen(dir string) (*socket, error) {
	s := &socket{}
	var err error
	if len(filepath.Join(dir, socketName)) > longestSocketPath {
		// TMPDIR may be as long as dir is.
		dir, err = os.MkdirTemp("/tmp", "kreg-run-")
		if err != nil {
			return nil, err
		}
		s.ownDir = dir
	}
	s.Listener, err = net.Listen("unix", filepath.Join(dir, socketName))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.ownDir))
	}
	return s, nil
}

func (s *socket) remove() {
	_ = s.Close()
	_ = os.RemoveAll(s.ownDir)
}
