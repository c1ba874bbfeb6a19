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
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/archive"
)

// Limits on an archive.
const (
	maxFiles         = 200_000
	maxManifestBytes = 256 << 20
)

// errNoneChosen ends the reading of an archive that has nothing to take.
var errNoneChosen = errors.New("it has none of the images")

// intake reads an archive once, from start to end.
type intake struct {
	client *client.Client
	// only, if set, chooses the images to take. The files of the others are passed over.
	only   func(Image) bool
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
		client:          c,
		seen:            map[string]bool{},
		wantedManifests: map[string]string{},
		wantedBlobs:     map[string]string{},
		manifests:       map[string][]byte{},
		early:           map[string]*io.SectionReader{},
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

// file takes in one file of the tar. It ignores those that are not the format's.
func (in *intake) file(ctx context.Context, name string, size int64, r io.Reader) error {
	isBlob := strings.HasPrefix(name, blobFolder) && !strings.HasPrefix(path.Base(name), ".")
	switch {
	case name == indexFile && in.index == nil:
		return in.readIndex(size, r)
	case name == sumFile:
		sum, err := readDocument(name, size, r)
		in.sum = sum
		return err
	case isBlob && !in.seen[name]:
		in.seen[name] = true
		return in.blob(ctx, name, size, r)
	}
	return nil
}

func (in *intake) readIndex(size int64, r io.Reader) error {
	index, err := readDocument(indexFile, size, r)
	if err != nil {
		return err
	}
	images, err := parseIndex(index)
	if err != nil {
		return err
	}
	if in.only != nil {
		images = slices.DeleteFunc(images, func(listed Image) bool { return !in.only(listed) })
		if len(images) == 0 {
			return errNoneChosen
		}
	}
	in.index = index
	in.images = images
	for _, listed := range images {
		in.wantedManifests[blobFile(listed.Ref.Digest)] = listed.Ref.Repository
	}
	return nil
}

// entries returns what is to be stored, once read has succeeded.
func (in *intake) entries(ctx context.Context) ([]entry, error) {
	var entries []entry
	for _, listed := range in.images {
		if listed.role == twin {
			continue
		}
		m, err := image.Read(ctx, in, listed.Ref.Digest)
		if err != nil {
			return nil, damaged(err)
		}
		entries = append(entries, entry{listed, m})
	}
	return entries, nil
}

// finish is called at the end of the tar, of which trailer bytes were padding.
func (in *intake) finish(rest io.Reader, trailer int64) error {
	// A decompressor checks its own sum at the very end.
	if _, err := io.Copy(io.Discard, io.LimitReader(rest, image.MaxDocument)); err != nil {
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
	if size > image.MaxDocument {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, image.MaxDocument>>20)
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
