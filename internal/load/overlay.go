package load

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/docker/docker/api/types/image"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/vbatts/tar-split/tar/asm"
	"github.com/vbatts/tar-split/tar/storage"

	"github.com/kreg-dev/kreg/internal/artifact"
)

// overlayStore is the data directory of a Docker with the classic overlay2 store.
//
// Its API gives an image only whole, after copying every layer to a temporary
// directory. A user who may read the directory, as root does in most CI
// containers, can have just the layers that kreg lacks, and without that copy.
// The layout is Docker's own affair, so nothing read here is trusted: the config
// must match the image's ID and each layer its diff ID, or the caller saves the
// image after all.
type overlayStore string

// readOverlay returns the same manifest that would be made from docker save.
func readOverlay(ctx context.Context, info image.InspectResponse) (*artifact.Manifest, error) {
	id, err := v1.NewHash(info.ID)
	top := info.GraphDriver.Data["UpperDir"] // ROOT/overlay2/ID/diff
	if err != nil || info.GraphDriver.Name != "overlay2" || !filepath.IsAbs(top) {
		return nil, errors.New("it is not an overlay2 store")
	}
	store := overlayStore(filepath.Join(top, "..", "..", ".."))
	data, err := os.ReadFile(store.path("image", "overlay2", "imagedb", "content", "sha256", id.Hex))
	if err != nil {
		return nil, err
	}
	config := artifact.BlobOf(types.OCIConfigJSON, data)
	if config.Digest != id {
		return nil, fmt.Errorf("the config of %s has another digest", id)
	}
	file, err := (&artifact.Manifest{Config: &config}).ConfigFile(ctx)
	if err != nil {
		return nil, err
	}
	var layers []artifact.Blob
	var chainID string
	for i, diffID := range file.RootFS.DiffIDs {
		if i == 0 {
			chainID = diffID.Hex
		} else {
			chainID = fmt.Sprintf("%x", sha256.Sum256([]byte("sha256:"+chainID+" "+diffID.String())))
		}
		layer, err := store.layer(chainID, diffID)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return artifact.New(config, layers)
}

func (s overlayStore) path(elements ...string) string {
	return filepath.Join(string(s), filepath.Join(elements...))
}

// layer joins a layer's unpacked files with the tar headers that Docker kept.
func (s overlayStore) layer(chainID string, diffID v1.Hash) (artifact.Blob, error) {
	record := s.path("image", "overlay2", "layerdb", "sha256", chainID)
	headers := filepath.Join(record, "tar-split.json.gz")
	cacheID, err := os.ReadFile(filepath.Join(record, "cache-id"))
	if err != nil {
		return artifact.Blob{}, err
	}
	files := storage.NewPathFileGetter(s.path("overlay2", string(cacheID), "diff"))
	blob := artifact.Blob{
		Descriptor: v1.Descriptor{MediaType: types.OCIUncompressedLayer, Digest: diffID},
		Open: func(context.Context) (io.ReadCloser, error) {
			r, w := io.Pipe()
			go func() {
				w.CloseWithError(withEntries(headers, func(entries storage.Unpacker) error {
					return asm.WriteOutputTarStream(files, entries, w)
				}))
			}()
			return r, nil
		},
	}
	err = withEntries(headers, func(entries storage.Unpacker) error {
		for {
			switch entry, err := entries.Next(); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case entry.Type == storage.SegmentType:
				blob.Size += int64(len(entry.Payload))
			default:
				blob.Size += entry.Size
			}
		}
	})
	return blob, err
}

func withEntries(path string, use func(storage.Unpacker) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	plain, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	return use(storage.NewJSONUnpacker(plain))
}
