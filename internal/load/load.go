// Package load puts images from an engine, an archive or an OCI directory into
// kreg, under the names by which pods ask for them.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/archive"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/progress"
)

// Loader loads images into one kreg.
type Loader struct {
	Client *client.Client
	// Engine connects to the engine. It is called only for a source that needs one.
	Engine func(context.Context) (Engine, error)
	// AlwaysSave reads an engine through its API alone, never from its files.
	AlwaysSave bool
	// Stdin is the archive named "-".
	Stdin io.Reader
	Log   *logrus.Logger
	// Progress, which may be nil, makes a display for one transfer.
	Progress func() *progress.Display
}

// Result is one name that an image was loaded under.
type Result struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Also is the name in kreg itself of an image whose own has no host.
	Also string `json:"also,omitempty"`
	// SourceDigest is the digest that the source knew the image by, if that is another.
	SourceDigest string `json:"sourceDigest,omitempty"`
	// Moved are the tags that were written.
	Moved []imageref.Ref `json:"-"`
}

// Load loads the images of a source under their own names, or its one image
// under tags. After a failure, the results are those of the images before it.
func (l *Loader) Load(ctx context.Context, source string, tags []string) ([]Result, error) {
	if source == "-" {
		a, err := archive.Read(ctx, l.Stdin)
		return l.fromArchive(ctx, "standard input", a, err, tags)
	}
	_, statErr := os.Stat(source)
	_, nameErr := l.Client.Home().Parse(source)
	mayBeImage := isImageID(source) || nameErr == nil && !looksLikeArchive(source)
	switch {
	case statErr != nil && mayBeImage:
		return l.fromEngine(ctx, source, tags)
	case statErr != nil && nameErr != nil && !strings.ContainsAny(source[:min(len(source), 1)], `./\`) && !looksLikeArchive(source):
		return nil, fmt.Errorf("there is no such file, and %w", nameErr)
	case statErr != nil:
		return nil, fmt.Errorf("%w; name an archive, an OCI directory or an image in the engine", statErr)
	}
	a, err := archive.Open(ctx, source)
	results, err := l.fromArchive(ctx, source, a, err, tags)
	if errors.Is(err, archive.ErrNotArchive) && mayBeImage {
		// A program or a folder is often named like its image.
		results, engineErr := l.fromEngine(ctx, source, tags)
		if engineErr != nil {
			return results, errors.Join(err, engineErr)
		}
		return results, nil
	}
	return results, err
}

func looksLikeArchive(source string) bool {
	return slices.ContainsFunc([]string{".tar", ".tgz", ".gz", ".zst", ".bz2", ".xz"}, func(suffix string) bool {
		return strings.HasSuffix(source, suffix)
	})
}

// fromArchive takes the results of opening an archive.
func (l *Loader) fromArchive(ctx context.Context, source string, a *archive.Archive, err error, tags []string) ([]Result, error) {
	var images []archive.Image
	if err == nil {
		defer a.Close()
		images, err = a.Images(ctx)
	}
	if err == nil {
		err = name(images, tags)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", source, err)
	}
	var results []Result
	for _, image := range images {
		if image.Made {
			l.Log.Infof("%s has no registry manifest for %s, so its digest differs from any that it had in a registry", source, image.Names[0])
		}
		stored, err := l.store(ctx, image)
		if results = append(results, stored...); err != nil {
			return results, fmt.Errorf("cannot load %s from %s: %w", image.Names[0], source, err)
		}
	}
	return results, nil
}

// name gives each image at least one name, or says why it cannot.
func name(images []archive.Image, tags []string) error {
	switch unnamed := slices.IndexFunc(images, func(i archive.Image) bool { return len(i.Names) == 0 }); {
	case len(tags) > 0 && len(images) > 1:
		return fmt.Errorf("it holds %d images, and --tag can name only one; leave --tag out, or save one image", len(images))
	case len(tags) > 0:
		images[0].Names = tags
	case unnamed >= 0 && len(images) > 1:
		return fmt.Errorf("its image %s has no name; save that one alone and load it with --tag NAME", images[unnamed].Digest)
	case unnamed >= 0:
		return errors.New("its image has no name; give it one with --tag NAME")
	}
	return nil
}

func (l *Loader) store(ctx context.Context, image archive.Image) ([]Result, error) {
	home := l.Client.Home()
	var results []Result
	var all []imageref.Ref
	for _, name := range image.Names {
		refs, err := home.Served(name)
		if err != nil {
			return nil, err
		}
		result := Result{Name: home.Format(refs[0]), Moved: refs}
		if len(refs) > 1 {
			result.Also = home.Format(refs[1])
		}
		results, all = append(results, result), append(all, refs...)
	}
	m, err := image.Manifest, error(nil)
	if image.Made {
		if m, err = l.reuse(ctx, m, all); err != nil {
			return nil, err
		}
	}
	if absent := m.AbsentPlatforms(); len(absent) > 0 {
		l.Log.Infof("%s keeps its digest, but was saved without %s", image.Names[0], strings.Join(absent, ", "))
	}
	if err := l.send(ctx, image.Names[0], m, all); err != nil {
		return nil, err
	}
	for _, referrer := range image.Referrers {
		for _, ref := range all {
			if err := artifact.Store(ctx, l.Client, referrer, nil, ref.WithDigest(referrer.Digest.String())); err != nil {
				return nil, err
			}
		}
	}
	for i := range results {
		results[i].Digest = m.Digest.String()
	}
	return results, nil
}

func (l *Loader) send(ctx context.Context, name string, m *artifact.Manifest, refs []imageref.Ref) error {
	var display *progress.Display
	if l.Progress != nil {
		display = l.Progress()
	}
	defer display.Close()
	transfer := display.Start(name, m.TotalSize())
	err := artifact.Store(ctx, l.Client, m, transfer, refs...)
	transfer.Done(err)
	return err
}
