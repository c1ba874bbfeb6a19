// Package build makes the images of kreg.yaml, and only those whose inputs
// changed. An image carries a record of its inputs in its manifest, so kreg
// keeps no state of its own about builds.
package build

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/load"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/retag"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Builder builds one project's images into one kreg.
type Builder struct {
	Client  *client.Client
	Project *project.Project
	// Loader reads what docker has built, and Retagger copies other images.
	Loader   *load.Loader
	Retagger *retag.Retagger
	// Upstreams is where published images are looked for, under PublishedTo if
	// that is set and otherwise under their own names.
	Upstreams   *upstream.Client
	PublishedTo string
	Log         *logrus.Logger

	// Force builds images whose inputs are unchanged. It applies to those that
	// are asked for, not to what they depend on.
	Force bool
	// DryRun decides what to do, and does none of it. Deciding still resolves the
	// bases, which then count as pulled.
	DryRun bool
}

// Action is what an image needs in order to be up to date.
type Action string

// The actions.
const (
	None  Action = "none"
	Fetch Action = "fetch" // take it from where it was published
	Copy  Action = "copy"  // serve another image under its name
	Build Action = "build"
)

// Result is what was done for one image, or would be.
type Result struct {
	Name string `json:"name"`
	// Digest is empty for an image that a dry run would build.
	Digest  string   `json:"digest,omitempty"`
	Action  Action   `json:"action"`
	Reasons []string `json:"reasons"`
	// Inputs is the hash of the image's inputs. A copy has none, nor has an image
	// that depends on one that a dry run would build.
	Inputs string `json:"inputs,omitempty"`
	// Moved are the tags that were written.
	Moved []imageref.Ref `json:"-"`
}

// run is what the jobs of one Build share.
type run struct {
	*Builder
	status api.Status
	hashes fileHashes
	// slots limits how many images are made at once.
	slots chan struct{}
}

// Build brings the named images, or all, and those they depend on up to date.
// When some fail it goes on with the rest, and returns their results too, with
// each image after its dependencies.
func (b *Builder) Build(ctx context.Context, names []string) ([]Result, error) {
	r := &run{Builder: b, slots: make(chan struct{}, max(4, runtime.GOMAXPROCS(0)))}
	jobs, err := r.plan(names)
	if err != nil {
		return nil, err
	}
	if r.status, err = b.Client.Status(ctx); err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	for _, j := range jobs {
		running.Go(func() {
			defer close(j.done)
			j.err = j.start(ctx)
		})
	}
	running.Wait()

	results := []Result{}
	var failures []error
	for _, j := range jobs {
		if j.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", j.image.Name, j.err))
		} else {
			results = append(results, j.result)
		}
	}
	return results, errors.Join(failures...)
}
