package store

import "testing"

func TestMemoDropsAReadThatOverlappedAWrite(t *testing.T) {
	m := newMemo[string](1<<10, func(string) int { return 0 })
	_, _ = m.get("tag", func(string) (string, error) {
		m.forget("tag") // a writer finishes after this read has seen the disk
		return "old", nil
	})
	if got, _ := m.get("tag", func(string) (string, error) { return "new", nil }); got != "new" {
		t.Fatalf("got %q", got)
	}
	if got, _ := m.get("tag", func(string) (string, error) { return "not remembered", nil }); got != "new" {
		t.Fatalf("got %q", got)
	}
}

func TestMemoStaysWithinItsBudget(t *testing.T) {
	m := newMemo[int](10*entryOverhead, func(int) int { return 0 })
	for i := range 100 {
		_, _ = m.get(i, func(i int) (int, error) { return i, nil })
	}
	if len(m.entries) != 10 {
		t.Fatalf("holds %d entries", len(m.entries))
	}
}
