package pull

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// parallelImages is how many images are copied at once.
const parallelImages = 4

// errSkipped marks an image that rightly has no result.
var errSkipped = errors.New("skipped")

// each works on images in parallel, and returns the results of those that
// succeed, in order, with one error for all that fail.
func each[T any](ctx context.Context, refs []imageref.Ref, do func(imageref.Ref) (T, error)) ([]T, error) {
	results, errs := parallel.Map(parallelImages, refs, do)
	done := []T{}
	var failures []error
	for i, err := range errs {
		switch {
		case err == nil:
			done = append(done, results[i])
		case !errors.Is(err, errSkipped):
			failures = append(failures, fmt.Errorf("%s: %w", lockfile.Key(refs[i]), err))
		}
	}
	switch {
	case len(failures) > 0 && ctx.Err() != nil:
		return done, ctx.Err()
	case len(failures) > 1:
		return done, fmt.Errorf("%d of %d images failed:\n%w", len(failures), len(refs), errors.Join(failures...))
	}
	return done, errors.Join(failures...)
}
