// Package parallel works on the items of a list side by side, where one failure
// must neither stop the rest nor hide another.
package parallel

import "golang.org/x/sync/errgroup"

// Map calls do for each item, at most limit at a time. Each result and each error
// is at the index of its item.
func Map[In, Out any](limit int, items []In, do func(In) (Out, error)) ([]Out, []error) {
	results := make([]Out, len(items))
	failures := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i], failures[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error to it.
	return results, failures
}
