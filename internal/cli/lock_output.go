package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/hermetic/pinning"
	"github.com/kreg-dev/kreg/internal/project"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
)

// lockResult is what lock did or, with --check, would do.
type lockResult struct {
	File    string           `json:"file"`
	Pins    int              `json:"pins"`
	Changes []pinning.Change `json:"changes"`
	// StandIns were used, and are left out.
	StandIns []string `json:"standIns"`
}

func checkLock(inv *invocation, result lockResult) error {
	if err := printLock(inv, result); err != nil {
		return err
	}
	if len(result.Changes) == 0 {
		inv.log.Info("Every image that was pulled is pinned.")
		return nil
	}
	remedy := "kreg lock"
	if inv.flags.Bool("tidy") {
		remedy += " --tidy"
	}
	var names []string
	for _, change := range result.Changes {
		names = append(names, change.Name)
	}
	return fmt.Errorf("%s is out of date for %s; run `%s` and commit the file", project.LockFile, strings.Join(names, ", "), remedy)
}

func printLock(inv *invocation, result lockResult) error {
	added, dropped := "added", "dropped"
	if inv.flags.Bool("check") {
		added, dropped = "not pinned", "not used"
	}
	return printResult(inv, result, func(w io.Writer) {
		for _, change := range result.Changes {
			switch {
			case change.Old == "":
				fmt.Fprintf(w, "%s\t%s@%s\n", added, change.Name, change.New)
			case change.New == "":
				fmt.Fprintf(w, "%s\t%s@%s\n", dropped, change.Name, change.Old)
			default:
				fmt.Fprintf(w, "moved\t%s %s -> %s\n", change.Name, change.Old, change.New)
			}
		}
		for _, name := range result.StandIns {
			fmt.Fprintf(w, "left out\t%s, a stand-in\n", name)
		}
	})
}

func (inv *invocation) adviseAfterLock(result lockResult, usage pinning.Usage) {
	for _, ref := range usage.Unserved {
		inv.log.Warnf("%s was asked for but not served; if the tests need it, run `kreg pull %[1]s` and lock again", lockfile.Key(ref))
	}
	state := "is unchanged"
	if len(result.Changes) > 0 {
		state = "is written"
	}
	inv.log.Infof("%s %s. Pins: %d.", result.File, state, result.Pins)
	if slices.ContainsFunc(result.Changes, func(c pinning.Change) bool { return c.Old != "" && c.New != "" }) {
		inv.log.Info("Next: `kreg pull` fetches the new images.")
	}
}
