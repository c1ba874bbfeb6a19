package publish

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/kreg-dev/kreg/internal/archive"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/operator/catalog"
)

// bundleLabel is the label by which OLM knows a bundle.
const bundleLabel = "operators.operatorframework.io.bundle.mediatype.v1"

// checkOperatorContent refuses a catalog or a bundle that names an image which
// only this machine has. Rewriting the name would change what was tested.
func (p *Publisher) checkOperatorContent(ctx context.Context, m *artifact.Manifest, destination imageref.Ref) (isCatalog bool, err error) {
	allowed, _, _ := destination.Upstream()
	for image := range m.Images() {
		if !image.Config.MediaType.IsConfig() {
			continue
		}
		config, err := image.ConfigFile(ctx)
		if err != nil {
			return false, err
		}
		kind, dir := "catalog", config.Config.Labels[catalog.DirectoryLabel]
		if isCatalog = dir != ""; !isCatalog {
			if kind, dir = "bundle", "manifests"; config.Config.Labels[bundleLabel] == "" {
				continue
			}
		}
		for _, layer := range image.Layers {
			file, name, err := findLocalImage(ctx, layer, dir, allowed)
			if err != nil {
				return false, fmt.Errorf("reading the %s: %w", kind, err)
			}
			if name != "" {
				return false, fmt.Errorf("the %s refers to %s, in %s, which no other machine can pull; build that image under its final name, such as ghcr.io/org/app:v1, which kreg serves too, and then build the %[1]s again", kind, name, file)
			}
		}
	}
	return isCatalog, nil
}

// findLocalImage searches the files below dir in a layer.
func findLocalImage(ctx context.Context, layer artifact.Blob, dir, allowedHost string) (file, name string, err error) {
	prefix := strings.TrimSuffix(path.Clean("/"+dir), "/") + "/"
	err = archive.EachFile(ctx, layer, func(entry string, _ *tar.Header, content io.Reader) (err error) {
		if !strings.HasPrefix(entry, prefix) {
			return nil
		}
		if name, err = firstLocalImage(content, allowedHost); name != "" {
			file = entry
			return fs.SkipAll
		}
		return err
	})
	return file, name, err
}

// firstLocalImage reads YAML or JSON of any size as words. A word counts if it has
// a tag or a digest, or is the value of a key such as "image". So a URL like
// http://127.0.0.1:8080/, which many operators give to a proxy, does not.
func firstLocalImage(r io.Reader, allowedHost string) (string, error) {
	local := regexp.MustCompile(`^((?:localhost|127(?:\.\d+){3})(?::\d+)?|kreg(?:-\d+)?:\d+)/[a-z0-9._/-]+([:@]\S+)?$`)
	words := bufio.NewScanner(r)
	words.Split(scanWords)
	afterImageKey := false
	for words.Scan() {
		word := bytes.TrimSuffix(words.Bytes(), []byte(":"))
		if match := local.FindSubmatch(word); match != nil && string(match[1]) != allowedHost && (afterImageKey || len(match[2]) > 0) {
			return string(word), nil
		}
		if len(word) > 0 {
			afterImageKey = bytes.HasSuffix(word, []byte("image")) || bytes.HasSuffix(word, []byte("Image"))
		}
	}
	return "", words.Err()
}

// scanWords cuts at punctuation, and cuts up what is too long to be a name.
func scanWords(data []byte, atEOF bool) (advance int, word []byte, err error) {
	const longest = 4096
	if at := bytes.IndexAny(data, " \t\r\n\"'\\,=[]{}"); at >= 0 {
		return at + 1, data[:at], nil
	}
	if len(data) > longest || atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
