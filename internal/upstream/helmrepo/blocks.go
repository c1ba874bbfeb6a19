package helmrepo

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// blockReader cuts an index in YAML's block style into its entries, by their
// indentation, and parses each below the line that names its chart.
type blockReader struct {
	visit func(Entry) error

	inEntries bool
	found     bool
	// chartIndent and entryIndent are 0 until the first such line is seen.
	chartIndent int
	entryIndent int
	chartLine   []byte
	entry       []byte
}

func readBlocks(r io.Reader, visit func(Entry) error) error {
	reader := blockReader{visit: visit}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxParsed)
	for lines.Scan() {
		if err := reader.addLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if !reader.found {
		return errNotIndex
	}
	return reader.endEntry()
}

func (b *blockReader) addLine(line []byte) error {
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	switch {
	case len(text) == 0 || text[0] == '#':
		return b.keep(line)
	case indent == 0:
		b.inEntries = bytes.HasPrefix(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("entries:"))
		b.found = b.found || b.inEntries
		return b.endEntry()
	case !b.inEntries:
		return nil
	case text[0] == '-' && (b.entryIndent == 0 || indent == b.entryIndent):
		b.entryIndent = indent
		if err := b.endEntry(); err != nil {
			return err
		}
	case b.chartIndent == 0 || indent == b.chartIndent:
		return b.startChart(line, indent)
	}
	return b.keep(line)
}

func (b *blockReader) startChart(line []byte, indent int) error {
	if err := b.endEntry(); err != nil {
		return err
	}
	b.chartIndent = indent
	b.entryIndent = 0
	b.chartLine = append(bytes.Clone(line), '\n')
	return nil
}

func (b *blockReader) keep(line []byte) error {
	if len(b.entry)+len(line) > maxParsed {
		return fmt.Errorf("an entry is larger than %d MiB, which is kreg's limit", maxParsed>>20)
	}
	b.entry = append(b.entry, line...)
	b.entry = append(b.entry, '\n')
	return nil
}

func (b *blockReader) endEntry() error {
	if len(b.entry) == 0 {
		return nil
	}
	document := append(bytes.Clone(b.chartLine), b.entry...)
	b.entry = b.entry[:0]
	var charts map[string]entryList
	if err := yaml.Unmarshal(document, &charts); err != nil {
		return fmt.Errorf("an entry under %q: %w", bytes.TrimSpace(b.chartLine), err)
	}
	for chart, versions := range charts {
		if err := versions.each(chart, b.visit); err != nil {
			return err
		}
	}
	return nil
}
