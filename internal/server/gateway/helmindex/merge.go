package helmindex

import (
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

// merger writes an index, a chart at a time.
type merger struct {
	index
	out     *helmrepo.IndexWriter
	catalog *json.Encoder
	// remaining holds, by chart, the versions that must be listed and have not been.
	remaining map[string][]api.Item

	// chart is being read.
	chart    string
	ranges   ranges
	archives []api.Item
}

func newMerger(i index, charts []api.Item, out, catalog io.Writer) *merger {
	m := &merger{
		index:     i,
		out:       helmrepo.NewIndexWriter(out),
		catalog:   json.NewEncoder(catalog),
		remaining: map[string][]api.Item{},
		ranges:    newRanges(),
	}
	for _, chart := range charts {
		if chart.Chart != "" {
			m.remaining[chart.Chart] = append(m.remaining[chart.Chart], chart)
		}
	}
	return m
}

// merge takes nil for no index.
func (m *merger) merge(upstream io.Reader) error {
	if upstream != nil {
		if err := helmrepo.ReadIndex(upstream, m.addUpstream); err != nil {
			return err
		}
	}
	if err := m.endChart(); err != nil {
		return err
	}
	for _, chart := range slices.Sorted(maps.Keys(m.remaining)) {
		m.chart = chart
		if err := m.endChart(); err != nil {
			return err
		}
	}
	return m.out.Close()
}

func (m *merger) addUpstream(entry helmrepo.Entry) error {
	if entry.Chart != m.chart {
		if err := m.endChart(); err != nil {
			return err
		}
		m.chart = entry.Chart
	}
	archive, isHTTP := entry.Item(m.repository)
	if isHTTP {
		m.archives = append(m.archives, archive)
	}
	pins := m.remaining[m.chart]
	at := slices.IndexFunc(pins, func(pin api.Item) bool { return pin.Version == entry.Version })
	if at < 0 {
		return m.add(entry)
	}
	// The index's own spelling of the same address may hold a token.
	if archive.Name != pins[at].Name {
		entry = entry.Pinned(pins[at])
	}
	m.remaining[m.chart] = slices.Delete(pins, at, at+1)
	return m.add(entry)
}

func (m *merger) add(entry helmrepo.Entry) error {
	m.ranges.add(entry.Version)
	for _, pin := range m.pins {
		if pin.Chart == entry.Chart && pin.Version == entry.Version {
			m.ranges.lock(pin, entry)
		}
	}
	return m.out.Add(entry)
}

func (m *merger) endChart() error {
	for _, chart := range m.remaining[m.chart] {
		if err := m.add(m.entryOf(chart)); err != nil {
			return err
		}
	}
	delete(m.remaining, m.chart)
	for _, archive := range m.archives {
		if err := m.catalog.Encode(m.ranges.rank(archive)); err != nil {
			return err
		}
	}
	for _, alias := range m.ranges.aliases() {
		if err := m.out.Add(alias); err != nil {
			return err
		}
	}
	m.ranges = newRanges()
	m.archives = nil
	return nil
}

// entryOf lists a chart that cannot be read by its name and version alone, so
// that the failure is reported only if Helm asks for that chart.
func (m *merger) entryOf(chart api.Item) helmrepo.Entry {
	// The client's login is for the index's host, which need not be the archive's.
	want := gateway.Want{Item: chart, Unrecorded: true, Request: &fetch.Request{URL: chart.Name}}
	archive, err := m.request.OpenFile(want)
	if err != nil {
		return helmrepo.Entry{}.Pinned(chart)
	}
	defer archive.Close()
	entry, _ := helmrepo.ReadChart(archive)
	return entry.Pinned(chart)
}
