package engineimage

import (
	"maps"
	"sync"
)

// memo is a map that is safe for concurrent use. The zero value is empty.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

func (m *memo[K, V]) lock() (unlock func()) {
	m.mu.Lock()
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	return m.mu.Unlock
}

func (m *memo[K, V]) get(key K) V {
	defer m.lock()()
	return m.entries[key]
}

func (m *memo[K, V]) set(key K, value V) { m.swap(key, value) }

func (m *memo[K, V]) swap(key K, value V) (previous V) {
	defer m.lock()()
	previous = m.entries[key]
	m.entries[key] = value
	return previous
}

func (m *memo[K, V]) getOrSet(key K, value V) V {
	defer m.lock()()
	if _, found := m.entries[key]; !found {
		m.entries[key] = value
	}
	return m.entries[key]
}

func (m *memo[K, V]) all() map[K]V {
	defer m.lock()()
	return maps.Clone(m.entries)
}
