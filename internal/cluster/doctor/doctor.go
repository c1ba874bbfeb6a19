// Package doctor follows an image's way from the engine to a pod, link by link,
// and stops at the first one that is broken.
package doctor

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/host/launcher"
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
	// Remedy is what mends a link that failed or warns.
	Remedy string `json:"remedy,omitempty"`
	// Fixable is whether a run with Fix would try that.
	Fixable bool `json:"fixable,omitempty"`

	mend func(context.Context) error
}

// Doctor checks one registry and its clusters.
type Doctor struct {
	// Daemon is nil for a registry that something else runs.
	Daemon   *launcher.Daemon
	Clusters *cluster.Manager
	// EngineErr says why Clusters has no engine.
	EngineErr error
	// Cluster, if set, is the one to check, attached or not.
	Cluster string
	// Pins returns those of the project's kreg.lock, and reports false outside a project.
	Pins func() (api.Pins, bool, error)
	// Missing returns the locked images that the registry lacks.
	Missing func(context.Context) ([]string, error)
	// Fix mends what is kreg's own.
	Fix bool
	// Report receives each finding as it is made.
	Report func(Finding)
}

// link is one check. It returns the zero Finding when it does not apply.
type link struct {
	name  string
	check func(context.Context) Finding
}

// Run reports whether every link holds.
func (d *Doctor) Run(ctx context.Context) bool {
	var clusters []cluster.Cluster
	if !d.follow(ctx, "", []link{
		{"engine", d.checkEngine},
		{"port", d.checkPort},
		{"container", d.checkContainer},
		{"network", d.checkNetwork},
		{"mtu", d.checkMTU},
		{"registry", d.checkRegistry},
		{"proxy", d.checkProxy},
		// A full disk would otherwise show as a probe that cannot be pushed.
		{"disk", d.checkDisk},
		{"clusters", func(ctx context.Context) Finding { return d.findClusters(ctx, &clusters) }},
	}) {
		return false
	}
	for _, c := range clusters {
		if !d.followCluster(ctx, c) {
			return false
		}
	}
	return d.follow(ctx, "", []link{{"lock", d.checkLock}})
}

func (d *Doctor) follow(ctx context.Context, cluster string, links []link) bool {
	for _, l := range links {
		finding := l.check(ctx)
		if finding.Status == Failed && finding.mend != nil && d.Fix {
			finding = mend(ctx, l, finding)
		}
		if ctx.Err() != nil {
			return false
		}
		if finding.Status == "" {
			continue
		}
		finding.Link, finding.Cluster, finding.Fixable = l.name, cluster, finding.mend != nil
		d.Report(finding)
		if finding.Status == Failed {
			return false
		}
	}
	return true
}

// mend calls a link fixed only when its check has passed since.
func mend(ctx context.Context, l link, broken Finding) Finding {
	if err := broken.mend(ctx); err != nil {
		broken.Evidence, broken.mend = fmt.Sprintf("%s; mending that failed: %v", broken.Evidence, err), nil
		return broken
	}
	if again := l.check(ctx); again.Status == Failed {
		again.mend = nil
		return again
	}
	return Finding{Status: Fixed, Evidence: "was broken: " + broken.Evidence}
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

// remedy returns f with what the user can do, and what Fix does, if anything.
func (f Finding) remedy(text string, mend func(context.Context) error) Finding {
	f.Remedy, f.mend = text, mend
	return f
}
