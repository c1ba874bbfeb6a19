// Package doctor follows an image's way from the engine to a pod, link by link,
// and stops at the first one that is broken.
package doctor

import (
	"context"
	"fmt"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/hermetic/report"
	"github.com/kreg-dev/kreg/internal/host/launcher"
)

// Project is the project that the doctor was called in, if any.
type Project interface {
	// Pins returns those of kreg.lock. Outside a project, their Project is empty.
	Pins() (api.Pins, error)
	// Missing names the locked images that the registry lacks.
	Missing(context.Context) ([]string, error)
	// HandOver gives the registry the pins.
	HandOver(context.Context) error
	// Attach makes a cluster the project's.
	Attach(ctx context.Context, cluster string) error
}

// Options say what a [Doctor] checks and does.
type Options struct {
	// Cluster, if set, is the one to check, attached or not.
	Cluster string
	// Verify hashes everything in the store.
	Verify bool
	// Fix repairs what is kreg's own.
	Fix bool
	// Progress, if set, receives each finding as it is made.
	Progress func(Finding)
}

// Doctor checks one registry and its clusters.
type Doctor struct {
	Options
	// Daemon is nil for a registry that something else runs.
	Daemon   *launcher.Daemon
	Clusters *cluster.Manager
	// EngineErr says why Clusters has no engine.
	EngineErr error
	Project   Project
	// Misses, if set, returns the project's pulls that failed.
	Misses func(context.Context) ([]report.Miss, error)

	// found are the clusters to check, once that link has been followed.
	found    []cluster.Cluster
	findings []Finding
}

// Report is what a run has found. Only its last finding can be a failure.
type Report struct {
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

// link is one check. It returns the zero Finding when it does not apply.
type link struct {
	name  string
	check func(context.Context) Finding
}

// Run follows the links. Its only error is the end of ctx.
func (d Doctor) Run(ctx context.Context) (Report, error) {
	healthy := d.followHost(ctx) && d.followClusters(ctx) && d.followProject(ctx)
	return Report{Healthy: healthy, Findings: d.findings}, ctx.Err()
}

func (d *Doctor) followHost(ctx context.Context) bool {
	return d.follow(ctx, "", []link{
		{"engine", d.checkEngine},
		{"port", d.checkPort},
		{"container", d.checkContainer},
		{"network", d.checkNetwork},
		{"mtu", d.checkMTU},
		{"registry", d.checkRegistry},
		{"proxy", d.checkProxy},
		// A full disk would otherwise show as a probe that cannot be pushed.
		{"disk", d.checkDisk},
		{"store", d.checkStore},
		{"clusters", d.findClusters},
		{"kind", d.checkKind},
	})
}

func (d *Doctor) followClusters(ctx context.Context) bool {
	for _, c := range d.found {
		if !d.followCluster(ctx, c) {
			return false
		}
	}
	return true
}

func (d *Doctor) followCluster(ctx context.Context, c cluster.Cluster) bool {
	v := &visit{Doctor: d, cluster: c}
	defer v.removeProbes(context.WithoutCancel(ctx))
	return d.follow(ctx, c.Name, []link{
		{"nodes", v.checkNodes},
		{"containerd", v.checkContainerd},
		{"hosts.toml", v.checkHosts},
		{"route", v.checkRoute},
		{"pull", v.checkPull},
		{"fetch", v.checkFetch},
		{"configmap", v.checkConfigMap},
		{"pods", v.checkPods},
		{"seal", v.checkSeal},
	})
}

func (d *Doctor) followProject(ctx context.Context) bool {
	return d.follow(ctx, "", []link{{"lock", d.checkLock}, {"record", d.checkRecord}})
}

// follow reports whether all of links hold.
func (d *Doctor) follow(ctx context.Context, cluster string, links []link) bool {
	for _, l := range links {
		finding := l.check(ctx)
		if d.Fix && finding.Status == Failed && finding.repair != nil {
			finding = repair(ctx, l, finding)
		}
		if ctx.Err() != nil {
			return false
		}
		if finding.Status == "" {
			continue
		}
		finding.Link = l.name
		finding.Cluster = cluster
		finding.Fixable = finding.repair != nil
		d.findings = append(d.findings, finding)
		if d.Progress != nil {
			d.Progress(finding)
		}
		if finding.Status == Failed {
			return false
		}
	}
	return true
}

// repair calls a link fixed only when its check has passed since.
func repair(ctx context.Context, l link, broken Finding) Finding {
	if err := broken.repair(ctx); err != nil {
		return failed("%s; fixing that failed: %v", broken.Evidence, err).remedy(broken.Remedy)
	}
	if again := l.check(ctx); again.Status == Failed {
		return again.fixedBy(nil)
	}
	return Finding{Status: Fixed, Evidence: fmt.Sprint("was broken: ", broken.Evidence)}
}
