package doctor

import (
	"context"
	"fmt"
)

// Status is the outcome of checking one link.
type Status string

// The outcomes.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Fixed   Status = "fixed"
	Failed  Status = "failed"
)

// Finding is what was seen of one link.
type Finding struct {
	Link     string `json:"link"`
	Cluster  string `json:"cluster,omitempty"`
	Status   Status `json:"status"`
	Evidence string `json:"evidence"`
	// Remedy is what the user can do about a link that failed or warns.
	Remedy string `json:"remedy,omitempty"`
	// Fixable is whether a run with Fix would try that.
	Fixable bool `json:"fixable,omitempty"`

	repair func(context.Context) error
}

func ok(format string, args ...any) Finding {
	return Finding{Status: OK, Evidence: fmt.Sprintf(format, args...)}
}

func warning(format string, args ...any) Finding {
	return Finding{Status: Warning, Evidence: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Finding {
	return Finding{Status: Failed, Evidence: fmt.Sprintf(format, args...)}
}

// registryFailed is the finding for a request that the registry did not serve.
func registryFailed(err error) Finding { return failed("%v", err).remedy("kreg logs") }

// remedy returns f with what the user can do.
func (f Finding) remedy(text string) Finding {
	f.Remedy = text
	return f
}

// fixedBy returns f with what Fix does.
func (f Finding) fixedBy(repair func(context.Context) error) Finding {
	f.repair = repair
	return f
}
