package projects

import (
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/server/store"
)

// ReplacementWarning returns what to tell a client whose name replaces the stand-in
// that another project has set in before, and otherwise "".
func ReplacementWarning(before store.Tag, name store.Name) string {
	others := without(before.Owners, []string{name.Owner})
	if name.Origin != store.Pushed || name.Digest == before.Pushed || len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("%s replaces the stand-in of the project in %s, whose clusters now get this image too; "+
		"give each project its own tag", name, strings.Join(others, " and "))
}
