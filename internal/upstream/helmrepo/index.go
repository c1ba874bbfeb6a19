// Package helmrepo reads and writes the index.yaml of a Helm repository, one
// entry at a time, since a large one parsed whole takes a gigabyte.
package helmrepo

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/api"
)

// IndexPath follows a repository's address.
const IndexPath = "/index.yaml"

// maxParsed bounds the YAML that is parsed at once: an entry, or a small index.
const maxParsed = 1 << 20

// Entry is one version of a chart.
type Entry struct {
	// Chart is the name that the index lists the entry under.
	Chart   string
	Version string
	URLs    []string
	// fields are all of the entry's, as they were read. Repositories add their own.
	fields map[string]json.RawMessage
}

func parseEntry(chart string, fields map[string]json.RawMessage) Entry {
	entry := Entry{Chart: chart, fields: fields}
	// A version may be written as a number. Helm judges an entry that is otherwise wrong.
	entry.Version = strings.Trim(string(fields["version"]), `"`)
	_ = json.Unmarshal(fields["version"], &entry.Version)
	_ = json.Unmarshal(fields["urls"], &entry.URLs)
	return entry
}

// Pinned returns the entry as it lists a pin's archive.
func (e Entry) Pinned(pin api.Item) Entry {
	e.Chart = pin.Chart
	e.Version = pin.Version
	e.URLs = []string{pin.Name}
	if e.fields == nil {
		e.fields = map[string]json.RawMessage{"name": encode(pin.Chart)}
	}
	return e
}

func encode[T string | []string](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // text always encodes
	return encoded
}

// entryList is the versions of one chart.
type entryList []map[string]json.RawMessage

func (l entryList) each(chart string, visit func(Entry) error) error {
	for _, fields := range l {
		if fields == nil {
			continue
		}
		if err := visit(parseEntry(chart, fields)); err != nil {
			return err
		}
	}
	return nil
}

// ReadIndex calls visit with each entry. A chart's entries come together.
func ReadIndex(r io.Reader, visit func(Entry) error) error {
	source := bufio.NewReaderSize(r, maxParsed)
	start, err := source.Peek(maxParsed)
	switch {
	case errors.Is(err, io.EOF):
		return readWhole(start, visit)
	case err != nil:
		return err
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")):
		return readJSON(json.NewDecoder(source), visit)
	}
	return readBlocks(source, visit)
}

var errNotIndex = errors.New("it is not a Helm repository's index")

func readWhole(data []byte, visit func(Entry) error) error {
	var index struct {
		APIVersion string               `json:"apiVersion"`
		Entries    map[string]entryList `json:"entries"`
	}
	if err := yaml.Unmarshal(data, &index); err != nil {
		return fmt.Errorf("%w: %w", errNotIndex, err)
	}
	if index.APIVersion == "" {
		return errNotIndex
	}
	for _, chart := range slices.Sorted(maps.Keys(index.Entries)) {
		if err := index.Entries[chart].each(chart, visit); err != nil {
			return err
		}
	}
	return nil
}

func readJSON(decoder *json.Decoder, visit func(Entry) error) error {
	return eachKey(decoder, func(key string) error {
		if key != "entries" {
			return decoder.Decode(&json.RawMessage{})
		}
		return eachKey(decoder, func(chart string) error {
			var versions entryList
			if err := decoder.Decode(&versions); err != nil {
				return err
			}
			return versions.each(chart, visit)
		})
	})
}

// eachKey reads an object. readValue must consume the value of the key that it is given.
func eachKey(decoder *json.Decoder, readValue func(key string) error) error {
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if err := readValue(fmt.Sprint(key)); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// IndexWriter writes an index. A chart's entries must be added together.
type IndexWriter struct {
	w     io.Writer
	chart string
}

// NewIndexWriter returns a writer whose index is complete after Close.
func NewIndexWriter(w io.Writer) *IndexWriter {
	return &IndexWriter{w: w}
}

// Add writes an entry.
func (i *IndexWriter) Add(entry Entry) error {
	fields := maps.Clone(entry.fields)
	fields["version"] = encode(entry.Version)
	fields["urls"] = encode(entry.URLs)
	// Helm 4 would take a chart from its own cache by this, and kreg would not see it used.
	delete(fields, "digest")
	document, err := yaml.Marshal(map[string]map[string]entryList{"entries": {entry.Chart: {fields}}})
	if err != nil {
		return err
	}
	// Each entry is encoded as an index of its own, less the lines that it shares with the one before.
	_, fromChart, _ := bytes.Cut(document, []byte("\n"))
	_, fromEntry, _ := bytes.Cut(fromChart, []byte("\n"))
	switch i.chart {
	case "":
		document = append([]byte("apiVersion: v1\n"), document...)
	case entry.Chart:
		document = fromEntry
	default:
		document = fromChart
	}
	i.chart = entry.Chart
	_, err = i.w.Write(document)
	return err
}

// Close ends the index. It leaves the underlying writer open.
func (i *IndexWriter) Close() error {
	if i.chart != "" {
		return nil
	}
	_, err := io.WriteString(i.w, "apiVersion: v1\nentries: {}\n")
	return err
}
