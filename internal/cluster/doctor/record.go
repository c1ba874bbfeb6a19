package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// mostMisses bounds the failed pulls that a finding lists.
const mostMisses = 10

// checkRecord only warns: every link may hold while a pod asks for a name that
// nobody has, and a test may do that on purpose.
func (d *Doctor) checkRecord(ctx context.Context) Finding {
	if d.Misses == nil {
		return Finding{}
	}
	misses, err := d.Misses(ctx)
	if err != nil {
		return registryFailed(err)
	}
	if len(misses) == 0 {
		return Finding{}
	}
	lines := []string{"these pulls failed:"}
	for _, miss := range misses[:min(len(misses), mostMisses)] {
		lines = append(lines, miss.Name+": "+brief.Line(cmp.Or(miss.Hint, miss.Reason, string(miss.Source))))
	}
	if more := len(misses) - mostMisses; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return warning("%s", strings.Join(lines, "\n")).
		remedy("`kreg report --check` says what each needs, and `kreg report --reset` forgets them")
}
