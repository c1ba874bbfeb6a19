// Package bundles owns the jobs behind `kreg bundle`: it validates, converts and
// builds the bundle that a source holds.
package bundles

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/operator/bundle"
)

// Verdict is the JSON output of `kreg bundle validate`.
type Verdict struct {
	Valid    bool            `json:"valid"`
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Problems bundle.Problems `json:"problems"`
	// CSV is empty for a bundle that is too broken to read.
	CSV string `json:"-"`
}

// ValidateOptions say how a bundle is judged.
type ValidateOptions struct {
	// Strict makes a bundle with a warning invalid too.
	Strict bool
	// OLMv1 adds what only OLM v1 refuses.
	OLMv1 bool
}

// Validate lists a bundle's problems, which are not an error.
func Validate(ctx context.Context, opener source.Opener, name string, opts ValidateOptions) (Verdict, error) {
	b, err := opener.Bundle(ctx, name)
	if problems, malformed := errors.AsType[bundle.Problems](err); malformed {
		return judge(problems, opts.Strict), nil
	}
	if err != nil {
		return Verdict{}, err
	}
	validate := b.Validate
	if opts.OLMv1 {
		validate = b.ValidateForOLMv1
	}
	verdict := judge(withCRDFaults(ctx, b, validate()), opts.Strict)
	verdict.CSV = b.CSV.Name
	return verdict, nil
}

func judge(problems bundle.Problems, strict bool) Verdict {
	verdict := Verdict{Problems: append(bundle.Problems{}, problems...)}
	for _, problem := range problems {
		if problem.Severity == bundle.Error {
			verdict.Errors++
		} else {
			verdict.Warnings++
		}
	}
	failsOnWarnings := strict && verdict.Warnings > 0
	verdict.Valid = verdict.Errors == 0 && !failsOnWarnings
	return verdict
}

// Convert returns the plain manifests that install a bundle.
func Convert(ctx context.Context, opener source.Opener, name string, opts bundle.Options) (*bundle.Result, error) {
	b, err := opener.Bundle(ctx, name)
	if err != nil {
		return nil, err
	}
	result, err := bundle.Convert(b, opts)
	if err != nil {
		return nil, source.Blame(name, err)
	}
	return result, nil
}

// BuildOptions say what `kreg bundle build` builds.
type BuildOptions struct {
	Source string
	// Tags are the names to store the image under.
	Tags []string
	// SkipValidation builds a bundle that has errors.
	SkipValidation bool
}

// Image is a bundle's image that is not yet stored.
type Image struct {
	bundle   *bundle.Bundle
	manifest *image.Manifest
}

// Build makes a bundle's image in memory.
func Build(ctx context.Context, opener source.Opener, opts BuildOptions) (*Image, error) {
	b, err := opener.Bundle(ctx, opts.Source)
	if err != nil {
		return nil, err
	}
	if !opts.SkipValidation {
		if err := Check(ctx, b); err != nil {
			return nil, fmt.Errorf("%w\n--skip-validation builds the bundle as it is", source.Blame(opts.Source, err))
		}
	}
	img, err := b.Image()
	if err != nil {
		return nil, err
	}
	manifest, err := image.FromImage(ctx, img)
	if err != nil {
		return nil, err
	}
	return &Image{bundle: b, manifest: manifest}, nil
}

// Built is an entry of the JSON output of `kreg bundle build`.
type Built struct {
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	Package string `json:"package"`
	CSV     string `json:"csv"`
}

// Store stores the image under one tag, which is served by all of names. The
// first is the one to report.
func (i *Image) Store(ctx context.Context, kreg *client.Client, names []imageref.Ref) (Built, error) {
	if err := kreg.Store(ctx, i.manifest, nil, names...); err != nil {
		return Built{}, err
	}
	return Built{
		Name:    kreg.Home().Format(names[0]),
		Digest:  i.manifest.Digest.String(),
		Package: i.bundle.Package,
		CSV:     i.bundle.CSV.Name,
	}, nil
}
