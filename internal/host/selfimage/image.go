package selfimage

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kreg-dev/kreg/internal/image/layer"
)

// Entrypoint is where kreg is in the image.
const Entrypoint = "/kreg"

const rootsPath = "/etc/ssl/certs/ca-certificates.crt"

// Image returns an image whose entry point is kreg, and which any user can run.
// Its one layer is not compressed: it never leaves the machine, and compressing
// it would take seconds.
func (b Binary) Image(ctx context.Context) (v1.Image, error) {
	files, err := sharedLibraries(ctx, b.Path)
	if err != nil {
		return nil, err
	}
	files[Entrypoint] = b.Path
	if roots := systemRoots(); roots != "" {
		files[rootsPath] = roots
	}
	archive, err := pack(files)
	if err != nil {
		return nil, fmt.Errorf("making an image of %s: %w", b.Path, err)
	}
	config := v1.Config{
		Entrypoint: []string{Entrypoint},
		// The C library's resolver loads modules that the image lacks.
		Env: []string{"LD_LIBRARY_PATH=" + libraryDir, "GODEBUG=netdns=go"},
	}
	platform := v1.Platform{OS: "linux", Architecture: b.Arch}
	return layer.Image(platform, config, static.NewLayer(archive, types.OCIUncompressedLayer))
}

// systemRoots returns this machine's bundle of CA certificates, so that a
// company's own CA is trusted in the container too. Without one, kreg uses the
// roots that are compiled into it.
func systemRoots() string {
	candidates := []string{
		os.Getenv("SSL_CERT_FILE"),
		rootsPath,
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	}
	for _, path := range candidates {
		if stat, err := os.Stat(path); err == nil && stat.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// pack returns a tar of files, which maps paths in the image to paths on disk.
func pack(files map[string]string) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(w, &out, name, files[name]); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// addFile adds the file at source to w, which writes to out.
func addFile(w *tar.Writer, out *bytes.Buffer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	// Growing by doubling would copy the binary several times.
	const headerAndPadding = 4096
	out.Grow(int(stat.Size()) + headerAndPadding)
	if err := w.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Size: stat.Size(), Mode: 0o755}); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}
