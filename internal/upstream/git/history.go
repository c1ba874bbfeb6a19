package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxCommitSize bounds a commit or a tag, since these are read into memory.
const maxCommitSize = 16 << 20

// History is the commits and annotated tags in a pack.
type History struct {
	objects map[plumbing.Hash]object
}

type object struct {
	offset int64
	kind   plumbing.ObjectType
	// links are a commit's parents, or what a tag points to.
	links []plumbing.Hash
}

// Has reports whether the pack holds the commit or the tag.
func (h *History) Has(id string) bool {
	_, found := h.objects[plumbing.NewHash(id)]
	return found
}

// Walk visits the history of wants, as far as depth commits unless that is
// negative. It returns the commits that it stopped at, and those before them.
func (h *History) Walk(wants []string, depth int) (boundary, inner []string) {
	var level []plumbing.Hash
	for _, want := range wants {
		level = append(level, h.peel(plumbing.NewHash(want)))
	}
	visited := map[plumbing.Hash]bool{}
	for distance := 1; len(level) > 0; distance++ {
		var parents []plumbing.Hash
		for _, id := range level {
			commit, found := h.objects[id]
			if !found || visited[id] {
				continue
			}
			visited[id] = true
			if distance == depth || !h.hasAll(commit.links) {
				boundary = append(boundary, id.String())
				continue
			}
			inner = append(inner, id.String())
			parents = append(parents, commit.links...)
		}
		level = parents
	}
	return boundary, inner
}

func (h *History) hasAll(ids []plumbing.Hash) bool {
	return !slices.ContainsFunc(ids, func(id plumbing.Hash) bool {
		_, found := h.objects[id]
		return !found
	})
}

func (h *History) peel(id plumbing.Hash) plumbing.Hash {
	for {
		tag := h.objects[id]
		if tag.kind != plumbing.TagObject || len(tag.links) == 0 {
			return id
		}
		id = tag.links[0]
	}
}

// packReader finds a pack's history. Files and trees only stream past it, so
// its memory grows with the count of commits alone.
type packReader struct {
	history *History
	// kinds holds the type of each commit and tag by its offset.
	kinds map[int64]plumbing.ObjectType
	// random reads single objects while another scanner goes through them all.
	random *packfile.Scanner
}

// readHistory inflates every object of a pack, and checks its checksum.
func readHistory(pack *io.SectionReader) (*History, error) {
	reader := packReader{
		history: &History{objects: map[plumbing.Hash]object{}},
		kinds:   map[int64]plumbing.ObjectType{},
		random:  packfile.NewScanner(io.NewSectionReader(pack, 0, pack.Size())),
	}
	scanner := packfile.NewScanner(io.NewSectionReader(pack, 0, pack.Size()))
	_, count, err := scanner.Header()
	if err != nil {
		return nil, err
	}
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		if err := reader.add(header); err != nil {
			return nil, err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return nil, err
	}
	return reader.history, nil
}

func (p *packReader) add(header *packfile.ObjectHeader) error {
	kind := header.Type
	if kind.IsDelta() {
		kind = p.kinds[p.base(header)]
	}
	if kind != plumbing.CommitObject && kind != plumbing.TagObject {
		return nil
	}
	content, err := p.content(header.Offset)
	if err != nil {
		return err
	}
	id := plumbing.ComputeHash(kind, content)
	if _, repeated := p.history.objects[id]; !repeated {
		p.history.objects[id] = object{offset: header.Offset, kind: kind, links: links(content)}
	}
	p.kinds[header.Offset] = kind
	return nil
}

// base returns the offset of a delta's base. Servers write a base before its deltas.
func (p *packReader) base(delta *packfile.ObjectHeader) int64 {
	if delta.Type == plumbing.OFSDeltaObject {
		return delta.OffsetReference
	}
	return p.history.objects[delta.Reference].offset
}

func (p *packReader) content(offset int64) ([]byte, error) {
	header, err := p.random.SeekObjectHeader(offset)
	if err != nil {
		return nil, err
	}
	if header.Length > maxCommitSize {
		return nil, fmt.Errorf("a commit is larger than %d MiB, which is kreg's limit", maxCommitSize>>20)
	}
	var data bytes.Buffer
	if _, _, err := p.random.NextObject(&data); err != nil {
		return nil, err
	}
	if !header.Type.IsDelta() {
		return data.Bytes(), nil
	}
	if p.base(header) >= offset {
		return nil, errors.New("a delta comes before its base")
	}
	base, err := p.content(p.base(header))
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, data.Bytes())
}

func links(content []byte) []plumbing.Hash {
	var ids []plumbing.Hash
	headers, _, _ := bytes.Cut(content, []byte("\n\n"))
	for line := range bytes.SplitSeq(headers, []byte("\n")) {
		name, value, _ := bytes.Cut(line, []byte(" "))
		if string(name) == "parent" || string(name) == "object" {
			ids = append(ids, plumbing.NewHash(string(value)))
		}
	}
	return ids
}
