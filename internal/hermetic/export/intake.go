package export

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/archive"
)

// Limits on an archive.
const (
	maxFiles         = 200_000
	maxDocument      = 16 << 20
	maxManifestBytes = 256 << 20
)

// intake reads an archive once, from start to end.
type intake struct {
	client *client.Client
	images []Image
	index  []byte
	sum    []byte

	// All maps are by file name.
	seen map[string]bool
	// wantedManifests and wantedBlobs give a repository that needs the file.
	wantedManifests, wantedBlobs map[string]string
	manifests                    map[string][]byte
	manifestBytes                int
	// early holds the files that came before what refers to them, as in an
	// archive that was unpacked and packed again. They wait in spool.
	early map[string]*io.SectionReader
	spool *os.File
}

func newIntake(c *client.Client) *intake {
	return &intake{
		client: c, seen: map[string]bool{}, wantedManifests: map[string]string{}, wantedBlobs: map[string]string{},
		manifests: map[string][]byte{}, early: map[string]*io.SectionReader{},
	}
}

func (in *intake) close() {
	if in.spool != nil {
		_ = in.spool.Close()
		_ = os.Remove(in.spool.Name())
	}
}

// read returns nil only if the archive is complete and every file is right.
func (in *intake) read(ctx context.Context, r io.Reader) error {
	plain, err := archive.Decompress(r)
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	stream := &countingReader{Reader: bufio.NewReaderSize(plain, bufferSize)}
	files := tar.NewReader(stream)
	for count := 0; ctx.Err() == nil; count++ {
		before := stream.count
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return in.finish(stream, stream.count-before)
		case count == 0 && errors.Is(err, tar.ErrHeader):
			return errForeign
		case err != nil:
			return damaged(err)
		case count == maxFiles:
			return fmt.Errorf("it has more than the limit of %d files", maxFiles)
		case header.Typeflag == tar.TypeReg:
			if err := in.file(ctx, path.Clean(header.Name), header.Size, files); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (in *intake) file(ctx context.Context, name string, size int64, r io.Reader) (err error) {
	switch {
	case name == indexFile && in.index == nil:
		if in.index, err = readDocument(name, size, r); err == nil {
			in.images, err = parseIndex(in.index)
		}
		for _, image := range in.images {
			in.wantedManifests[blobFolder+strings.Replace(image.Ref.Digest, ":", "/", 1)] = image.Ref.Repository
		}
	case name == sumFile:
		in.sum, err = readDocument(name, size, r)
	case strings.HasPrefix(name, blobFolder) && !strings.HasPrefix(path.Base(name), ".") && !in.seen[name]:
		in.seen[name] = true
		err = in.blob(ctx, name, size, r)
	}
	return err
}

// finish is called at the end of the tar, of which trailer bytes were padding.
func (in *intake) finish(rest io.Reader, trailer int64) error {
	// A decompressor checks its own sum at the very end.
	if _, err := io.Copy(io.Discard, io.LimitReader(rest, maxDocument)); err != nil {
		return damaged(err)
	}
	switch {
	case trailer < 1024:
		return damaged(io.ErrUnexpectedEOF)
	case in.index == nil:
		return errForeign
	case string(in.sum) != checksum(in.index, slices.Collect(maps.Keys(in.seen))):
		return damaged(fmt.Errorf("its names and files are not those that %s lists", sumFile))
	}
	return nil
}

func readDocument(name string, size int64, r io.Reader) ([]byte, error) {
	if size > maxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxDocument>>20)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, damaged(err)
	}
	return data, nil
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}
