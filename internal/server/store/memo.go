package store

import "sync"

// entryOverhead estimates the bytes of one memo entry's key, value and map slot.
const entryOverhead = 300

// memo remembers what was read from disk, within a budget of bytes. A writer
// changes the disk first and then calls forget; a read that overlapped any
// forget is not remembered, so a memo never outlives the truth.
type memo[K comparable, V any] struct {
	budget int
	size   func(V) int

	mu      sync.RWMutex
	entries map[K]V
	used    int
	forgets uint64
}

func newMemo[K comparable, V any](budget int, size func(V) int) *memo[K, V] {
	return &memo[K, V]{budget: budget, size: size, entries: map[K]V{}}
}

// get returns the value of key, calling load if it is not remembered. Errors are never remembered.
func (m *memo[K, V]) get(key K, load func(K) (V, error)) (V, error) {
	m.mu.RLock()
	value, ok := m.entries[key]
	forgets := m.forgets
	m.mu.RUnlock()
	if ok {
		return value, nil
	}

	value, err := load(key)
	if err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if cost := m.cost(value); forgets == m.forgets && cost <= m.budget {
		m.drop(key)
		m.makeRoom(cost)
		m.entries[key] = value
		m.used += cost
	}
	return value, nil
}

// values returns the remembered values that match.
func (m *memo[K, V]) values(match func(K, V) bool) []V {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var values []V
	for key, value := range m.entries {
		if match(key, value) {
			values = append(values, value)
		}
	}
	return values
}

func (m *memo[K, V]) forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgets++
	m.drop(key)
}

func (m *memo[K, V]) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgets++
	if m.used > 0 {
		m.entries = map[K]V{}
		m.used = 0
	}
}

// makeRoom evicts in map order. Random eviction needs no bookkeeping on a hit,
// and a miss costs only a read from the page cache.
func (m *memo[K, V]) makeRoom(cost int) {
	for key := range m.entries {
		if m.used+cost <= m.budget {
			return
		}
		m.drop(key)
	}
}

func (m *memo[K, V]) drop(key K) {
	if value, ok := m.entries[key]; ok {
		m.used -= m.cost(value)
		delete(m.entries, key)
	}
}

func (m *memo[K, V]) cost(value V) int { return entryOverhead + m.size(value) }
