package helmindex

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/gateway"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
	"github.com/kreg-dev/kreg/internal/upstream/helmrepo"
)

// index is one request for a repository's index.yaml.
type index struct {
	request    *gateway.Request
	repository string
	pins       []api.Item
}

// item stands for the repository itself, which `helm repo add` needs even if no chart is used.
func (i index) item() api.Item {
	return api.Item{Kind: api.KindChart, Name: i.repository + helmrepo.IndexPath, Repository: i.repository}
}

func (i index) serve(w http.ResponseWriter) error {
	if i.request.Offline() {
		return i.serveStored(w)
	}
	resp, err := i.request.Send(fetch.Request{URL: i.request.URL.String(), Header: i.request.Forwarded()})
	if err == nil {
		defer resp.Body.Close()
	}
	gone := err != nil || resp.StatusCode == http.StatusNotFound || resp.StatusCode >= http.StatusInternalServerError
	switch {
	case gone && len(i.pins) > 0:
		return i.serveStored(w)
	case err != nil:
		return i.request.Fail(i.item(), err)
	case resp.StatusCode != http.StatusOK:
		return gateway.ErrNotMine
	}
	return i.serveMerged(w, resp.Body, i.pins, api.FromNetwork)
}

// serveStored lists the charts that are locked, and those that were used since.
func (i index) serveStored(w http.ResponseWriter) error {
	charts := slices.Clone(i.pins)
	for _, used := range inRepository(i.request.Used(api.KindChart), i.repository) {
		if !slices.ContainsFunc(charts, func(chart api.Item) bool { return chart.Name == used.Name }) {
			charts = append(charts, used)
		}
	}
	if len(charts) > 0 {
		return i.serveMerged(w, nil, charts, api.FromCache)
	}
	if _, pinnedAsFile := i.request.Pin(i.request.Item(api.KindFile).Key()); pinnedAsFile {
		return gateway.ErrNotMine
	}
	return i.request.Refuse(i.item())
}

// serveMerged answers with charts and what the repository's own index, if any, lists besides.
func (i index) serveMerged(w http.ResponseWriter, upstream io.Reader, charts []api.Item, source api.Source) error {
	merged, err := i.newSpool()
	if err != nil {
		return err
	}
	defer merged.discard()
	catalog, err := i.newSpool()
	if err != nil {
		return err
	}
	defer catalog.discard()

	if err := newMerger(i, charts, merged, catalog).merge(upstream); err != nil {
		return i.request.Fail(i.item(), fmt.Errorf("%s: %w", i.item().Name, err))
	}
	if err := errors.Join(merged.rewind(), catalog.rewind()); err != nil {
		return err
	}
	if upstream != nil {
		// It is the project's own, since an index can name any address as its chart.
		item := i.item()
		item.Private = true
		if _, err := i.request.Store(catalogKey(i.repository), item, catalog.file); err != nil {
			return err
		}
	}
	i.recordUse(source)
	w.Header().Set("Content-Type", "application/yaml")
	http.ServeContent(w, i.request.Request, "", time.Time{}, merged.file)
	return nil
}

// recordUse gives the repository a row of its own at the end of the run, unless a chart speaks for it.
func (i index) recordUse(source api.Source) {
	run := usageOf(i.request)
	hasChart := slices.ContainsFunc(i.pins, func(pin api.Item) bool { return pin.Chart != "" })
	if isNew := run.note(i.repository, hasChart); !isNew {
		return
	}
	i.request.AtEnd(func(last *gateway.Request) {
		if !run.gave(i.repository) {
			last.Record(i.item(), source)
		}
	})
}

// spool holds what may be too large for memory.
type spool struct {
	*bufio.Writer
	file *os.File
}

func (i index) newSpool() (spool, error) {
	file, err := i.request.TempFile()
	if err != nil {
		return spool{}, err
	}
	return spool{Writer: bufio.NewWriter(file), file: file}, nil
}

func (s spool) rewind() error {
	if err := s.Flush(); err != nil {
		return err
	}
	_, err := s.file.Seek(0, io.SeekStart)
	return err
}

func (s spool) discard() {
	s.file.Close()
	os.Remove(s.file.Name())
}
