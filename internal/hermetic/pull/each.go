package pull

import (
	"context"
	"errors"
	"fmt"

	"github.com/kreg-dev/kreg/internal/base/parallel"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// parallelCopies is how many images, and how many files, are copied at once. Most of a copy is waiting for its host.
const parallelCopies = 12

// errSkipped marks a pin that rightly has no result.
var errSkipped = errors.New("skipped")

// each is eachOf for images.
func each[T any](ctx context.Context, refs []imageref.Ref, do func(imageref.Ref) (T, error)) ([]T, error) {
	return eachOf(ctx, "images", refs, lockfile.Key, do)
}

// eachOf works on things in parallel, and returns the results of those that
// succeed, in order, with one error for all that fail.
func eachOf[In, T any](
	ctx context.Context, plural string, things []In, name func(In) string, do func(In) (T, error),
) ([]T, error) {
	results, errs := parallel.Map(parallelCopies, things, do)
	done := []T{}
	var failures []error
	for i, err := range errs {
		switch {
		case err == nil:
			done = append(done, results[i])
		case !errors.Is(err, errSkipped):
			failures = append(failures, fmt.Errorf("%s: %w", name(things[i]), err))
		}
	}
	switch {
	case len(failures) > 0 && ctx.Err() != nil:
		return done, ctx.Err()
	case len(failures) > 1:
		return done, fmt.Errorf("%d of %d %s failed:\n%w", len(failures), len(things), plural, errors.Join(failures...))
	}
	return done, errors.Join(failures...)
}
