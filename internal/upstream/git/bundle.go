package git

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kreg-dev/kreg/internal/upstream/git/pktline"
)

// Bundle is what kreg stores of a repository, in one file: some refs, as ls-refs
// lists them, and then a pack of their objects. A bundle of depth 0 has no pack.
type Bundle struct {
	Refs []Ref
	pack *io.SectionReader
}

// OpenBundle reads a bundle's refs. The bundle is valid while file is open.
func OpenBundle(file io.ReaderAt, size int64) (*Bundle, error) {
	packets := pktline.NewReader(io.NewSectionReader(file, 0, size))
	refs, err := readRefs(packets)
	if err != nil {
		return nil, err
	}
	return &Bundle{Refs: refs, pack: io.NewSectionReader(file, packets.Offset, size-packets.Offset)}, nil
}

// Covers reports whether the bundle was fetched for all of wants.
func (b *Bundle) Covers(wants []string) bool {
	held := map[string]bool{}
	for _, ref := range b.Refs {
		held[ref.ID()] = true
		held[ref.Commit] = true
	}
	return !slices.ContainsFunc(wants, func(want string) bool { return !held[want] })
}

// Pack returns the bundle's objects, as git reads them.
func (b *Bundle) Pack() io.Reader {
	return io.NewSectionReader(b.pack, 0, b.pack.Size())
}

// History reads the whole pack.
func (b *Bundle) History() (*History, error) {
	return readHistory(b.pack)
}

// Download writes a bundle of refs and their history, to depth, into an empty
// file. It fails unless the pack is whole and holds each of refs.
func (r *Remote) Download(ctx context.Context, file *os.File, refs []Ref, depth int) error {
	packets := pktline.NewWriter(file)
	WriteRefs(packets, refs)
	if err := packets.Close(); err != nil {
		return err
	}
	if depth == 0 {
		return nil
	}
	if err := r.copyPack(ctx, file, distinctIDs(refs), depth); err != nil {
		return err
	}
	return verify(file)
}

func distinctIDs(refs []Ref) []string {
	var ids []string
	for _, ref := range refs {
		ids = append(ids, ref.ID())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func verify(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	bundle, err := OpenBundle(file, info.Size())
	if err != nil {
		return err
	}
	history, err := bundle.History()
	if err != nil {
		return fmt.Errorf("the server sent a damaged pack: %w", err)
	}
	for _, ref := range bundle.Refs {
		if !history.Has(ref.ID()) {
			return fmt.Errorf("the server sent a pack that lacks %s", ref.ID())
		}
	}
	return nil
}
