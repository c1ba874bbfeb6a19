// Package image moves images between repositories without changing a byte of
// them.
//
// A [Repository] is where images are: kreg, another registry, an archive, an OCI
// folder or the engine. [Read] takes a [Manifest] from one, and [Copy] writes it
// to a [Destination]. Layers are opened only if the destination lacks them.
// Unlike a v1.ImageIndex, a Manifest may be an index of which only some
// platforms are at hand.
package image

import (
	"context"
	"errors"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Repository is a place that holds images. A reference is a tag or a digest.
// What it lacks gives an error that matches [ErrNotFound].
type Repository interface {
	Source
	// Resolve returns the digest that a reference has now.
	Resolve(ctx context.Context, reference string) (digest string, err error)
	// Tags lists the tags, in any order.
	Tags(ctx context.Context) ([]string, error)
	// Referrers lists the manifests whose subject has this digest.
	Referrers(ctx context.Context, digest string) ([]v1.Descriptor, error)
}

// Source is the part of a Repository that one image is read from.
type Source interface {
	// Manifest returns one manifest as [Parse] does, for the caller to keep.
	Manifest(ctx context.Context, reference string) (*Manifest, error)
	// Has reports whether Blob would find the blob. A source that is expected to
	// be whole may say yes without looking.
	Has(ctx context.Context, blob v1.Descriptor) (bool, error)
	// Blob opens a layer or a config.
	Blob(ctx context.Context, blob v1.Descriptor) (io.ReadCloser, error)
}

// Destination is a repository that can be written. Its methods are safe for
// concurrent use.
type Destination interface {
	// PutBlob stores a blob. It does not open one that is there already.
	PutBlob(ctx context.Context, blob Blob) error
	// PutManifest stores one manifest under a tag or its digest.
	PutManifest(ctx context.Context, reference string, m *Manifest) error
}

// ErrNotFound is what a Repository's errors match when it lacks something.
var ErrNotFound = errors.New("not found")

// NotFound returns an error that reads as cause, and also matches ErrNotFound.
func NotFound(cause error) error { return notFoundError{cause} }

type notFoundError struct{ error }

func (notFoundError) Is(target error) bool { return target == ErrNotFound }

func (e notFoundError) Unwrap() error { return e.error }

// IsDigest tells a reference that is a digest from one that is a tag or a name.
func IsDigest(reference string) bool {
	algorithm, _, _ := strings.Cut(reference, ":")
	if algorithm != "sha256" && algorithm != "sha512" {
		return false
	}
	_, err := v1.NewHash(reference)
	return err == nil
}
