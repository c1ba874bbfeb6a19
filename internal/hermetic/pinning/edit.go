package pinning

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// Edit is all that one `kreg lock` does to the file.
type Edit struct {
	Usage Usage
	// Latest, if set, has the new digests of the pins that move.
	Latest *lockfile.File
	// Moves are the pins of other kinds that were asked for again.
	Moves []ItemMove
	// Tidy drops the pins that were not used.
	Tidy bool
}

// Result is what an edit did or would do, and the JSON output of lock.
type Result struct {
	File    string   `json:"file"`
	Pins    int      `json:"pins"`
	Changes []Change `json:"changes"`
	// StandIns were used, and are left out.
	StandIns []string `json:"standIns"`
	// Mismatches are the pins that the run did not get. Only a check looks for them.
	Mismatches []report.Problem `json:"mismatches,omitempty"`
}

// Write edits the kreg.lock at path.
func (e Edit) Write(ctx context.Context, path string) (*Result, error) {
	var result *Result
	_, err := lockfile.Update(ctx, path, func(f *lockfile.File) (err error) {
		result, err = e.apply(path, f)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Check edits f, which was read from path, in memory only.
func (e Edit) Check(path string, f *lockfile.File) (*Result, error) {
	if e.Usage.Overflow != nil {
		return nil, fmt.Errorf("cannot tell whether everything is pinned: %w", e.Usage.Overflow)
	}
	mismatches := report.Mismatches(f, e.Usage.pulls)
	result, err := e.apply(path, f)
	if err != nil {
		return nil, err
	}
	result.Mismatches = mismatches
	return result, nil
}

func (e Edit) apply(path string, f *lockfile.File) (*Result, error) {
	changes := []Change{}
	if e.Latest != nil {
		changes = append(changes, Move(f, e.Latest)...)
	}
	changes = append(changes, moveItems(f, e.Moves)...)
	changes = append(changes, e.Usage.Add(f)...)
	if e.Tidy {
		dropped, err := e.Usage.Tidy(f)
		if err != nil {
			return nil, err
		}
		changes = append(changes, dropped...)
	}
	return &Result{File: path, Pins: f.Len(), Changes: changes, StandIns: e.Usage.LeftOut(f)}, nil
}
