package gateway

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/projects"
)

// clusterKey has the project too, since two engines may have clusters of one name.
type clusterKey struct{ dir, name string }

// claim makes a cluster part of a run. It lasts no longer than the run, and is never stored.
type claim struct {
	cluster clusterKey
	run     *run
	// tentative says that the run found the cluster, and may never use it.
	tentative bool
}

// ClaimCluster makes a project's cluster part of a run, and of those around it. An empty
// dir is the run's own project. live is false, and nothing happens, if the run has ended.
func (g *Gateway) ClaimCluster(id, dir string, request api.Claim) (claimed, live bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	found := g.runs[id]
	if found == nil {
		return false, false
	}
	cluster := clusterKey{cmp.Or(dir, found.Dir), request.Cluster}
	var family []*run
	for member := found; member != nil; member = g.runs[member.parent] {
		family = append(family, member)
	}
	isAnothers := func(c claim) bool { return c.cluster == cluster && !c.tentative && !slices.Contains(family, c.run) }
	if request.IfFree && slices.ContainsFunc(g.claims, isAnothers) {
		return false, true
	}
	for _, member := range slices.Backward(family) {
		g.addClaim(claim{cluster: cluster, run: member, tentative: request.IfFree})
	}
	return true, true
}

// addClaim keeps one claim for a run and a cluster. The caller holds g.mu.
func (g *Gateway) addClaim(added claim) {
	at := slices.IndexFunc(g.claims, func(c claim) bool { return c.cluster == added.cluster && c.run == added.run })
	if at < 0 {
		g.claims = append(g.claims, added)
	} else if !added.tentative {
		g.claims[at] = added
	}
}

// dropClaims gives a run's clusters back. The caller holds g.mu.
func (g *Gateway) dropClaims(ended *run) {
	g.claims = slices.DeleteFunc(g.claims, func(c claim) bool { return c.run == ended })
}

// clusterRuns returns the live runs that have claimed a project's cluster, oldest claim first.
func (g *Gateway) clusterRuns(dir, name string) []*run {
	g.mu.Lock()
	defer g.mu.Unlock()
	var runs []*run
	for _, c := range g.claims {
		if c.cluster == (clusterKey{dir, name}) {
			runs = append(runs, c.run)
		}
	}
	return runs
}

// ClusterRun returns what live runs add to the requests of a project's cluster. Nothing tells
// whose pod a request is for, so it counts for all of them, and is offline if any of them is.
func (g *Gateway) ClusterRun(dir, name string) (merged projects.Run, claimed bool) {
	runs := g.clusterRuns(dir, name)
	merged.Dir = dir
	for _, live := range runs {
		merged.Offline = merged.Offline || live.Offline
		for _, tally := range live.Tallies {
			if !slices.Contains(merged.Tallies, tally) {
				merged.Tallies = append(merged.Tallies, tally)
			}
		}
	}
	return merged, len(runs) > 0
}

// attributeToCluster has a node's request count for the runs that have claimed its cluster.
func (g *Gateway) attributeToCluster(r *http.Request) *http.Request {
	names := r.Header[api.ClusterHeader]
	if len(names) == 0 {
		return r
	}
	project, err := g.projects.Of(r)
	if err != nil {
		return r // Its handler finds the same fault, and reports it.
	}
	merged, claimed := g.ClusterRun(project.Dir, names[0])
	if !claimed {
		return r
	}
	return r.WithContext(projects.WithRun(r.Context(), merged))
}
