package store

import (
	"hash/crc32"
	"sync"
)

// keyLocks give each of any number of keys a lock, which it shares with a few others.
type keyLocks [64]sync.Mutex

func (l *keyLocks) lock(key string) (unlock func()) {
	mu := &l[crc32.ChecksumIEEE([]byte(key))%uint32(len(l))]
	mu.Lock()
	return mu.Unlock
}
