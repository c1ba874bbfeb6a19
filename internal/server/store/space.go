package store

import (
	"errors"
	"fmt"
)

var errNoRoom = errors.New("no room on the disk")

// IsFull reports whether err means that the disk, or the process's share of it, is full.
func IsFull(err error) bool { return errors.Is(err, errNoRoom) || isNoSpace(err) }

// CheckRoom fails if size bytes are known not to fit. It believes no report of
// zero, which some file systems give when they cannot tell.
func (s *Store) CheckRoom(size int64) error {
	if free, err := s.FreeBytes(); err == nil && free > 0 && size > 0 && uint64(size) > free {
		return fmt.Errorf("%w for %d bytes", errNoRoom, size)
	}
	return nil
}

// ExplainFull words an error that IsFull accepts.
func (s *Store) ExplainFull() string {
	return fmt.Sprintf("the disk that holds kreg's data (%s) is full; free some room and try again: "+
		"`kreg prune` frees what no name needs, and `kreg prune --max-size SIZE` also evicts cached images", s.dir)
}
