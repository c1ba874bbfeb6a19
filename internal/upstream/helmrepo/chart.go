package helmrepo

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/upstream"
	"github.com/kreg-dev/kreg/internal/upstream/fetch"
)

// ReadChart returns the entry that a chart's own Chart.yaml makes.
func ReadChart(archive io.Reader) (Entry, error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return Entry{}, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return Entry{}, errors.New("the archive has no Chart.yaml")
		}
		if err != nil {
			return Entry{}, err
		}
		_, path, _ := strings.Cut(header.Name, "/")
		if path == "Chart.yaml" {
			return readMetadata(files)
		}
	}
}

func readMetadata(r io.Reader) (Entry, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxParsed))
	if err != nil {
		return Entry{}, err
	}
	var fields map[string]json.RawMessage
	if err := yaml.Unmarshal(data, &fields); err != nil {
		return Entry{}, fmt.Errorf("its Chart.yaml: %w", err)
	}
	return parseEntry("", fields), nil
}

// Item returns the entry as a chart that has not been fetched. It reports false
// if the archive is not at an HTTP address, as when it is in a registry.
func (e Entry) Item(repository string) (api.Item, bool) {
	base, err := url.Parse(repository + "/")
	if err != nil || len(e.URLs) == 0 {
		return api.Item{}, false
	}
	archive, err := base.Parse(e.URLs[0])
	if err != nil || (archive.Scheme != "https" && archive.Scheme != "http") {
		return api.Item{}, false
	}
	name, _ := fetch.Name(archive)
	return api.Item{Kind: api.KindChart, Name: name, Repository: repository, Chart: e.Chart, Version: e.Version}, true
}

// Newer reports whether Helm, given no version, prefers version a to b. It never
// picks a prerelease, and anything else beats the empty version.
func Newer(a, b string) bool {
	first, err := semver.NewVersion(a)
	if err != nil || first.Prerelease() != "" {
		return false
	}
	second, err := semver.NewVersion(b)
	return err != nil || first.GreaterThan(second)
}

// Newest returns the version of a pin's chart that Helm would pick now, with no
// Digest. It returns the pin itself if there is no newer one.
func Newest(ctx context.Context, client *fetch.Client, pin api.Item) (api.Item, error) {
	if pin.Chart == "" {
		return pin, nil
	}
	resp, err := client.Do(ctx, fetch.Request{URL: pin.Repository + IndexPath})
	if err != nil {
		return api.Item{}, err
	}
	defer resp.Body.Close()
	if err := resp.Err(); err != nil {
		return api.Item{}, err
	}
	newest := pin
	listed := false
	err = ReadIndex(resp.Body, func(entry Entry) error {
		if entry.Chart != pin.Chart {
			return nil
		}
		listed = true
		item, ok := entry.Item(pin.Repository)
		if ok && Newer(item.Version, newest.Version) {
			newest = item
			newest.Latest = true
			newest.Private = pin.Private
		}
		return nil
	})
	if err != nil {
		return api.Item{}, fmt.Errorf("%s%s: %w", pin.Repository, IndexPath, err)
	}
	if !listed {
		return api.Item{}, fmt.Errorf("the chart %s in %s: %w", pin.Chart, pin.Repository, upstream.ErrNotFound)
	}
	return newest, nil
}
