package gateway

import (
	"context"
	"time"

	"github.com/kreg-dev/kreg/internal/server/projects"
)

// podRunIdle is how long the pods of a cluster must be silent for their own run to end.
// A download that its client has left may go on for lingerTime.
const podRunIdle = lingerTime + 5*time.Second

// podRun serves the pods of a cluster that no command's run has claimed. It ends
// when they fall silent, since protocols leave work for the end of a run.
type podRun struct {
	*run
	end      context.CancelFunc
	requests int
	idle     *time.Timer
}

// runOfPods returns the run that holds the tokens and downloads of a cluster's pods, at least until done is called.
func (g *Gateway) runOfPods(cluster Cluster) (found *run, done func(), err error) {
	if claimants := g.clusterRuns(cluster.Dir, cluster.Name); len(claimants) > 0 {
		return claimants[0], func() {}, nil
	}
	g.podMu.Lock()
	defer g.podMu.Unlock()
	own := g.podRuns[cluster]
	if own == nil {
		own, err = g.startPodRun(cluster)
		if err != nil {
			return nil, nil, err
		}
	}
	own.requests++
	return own.run, func() {
		g.podMu.Lock()
		defer g.podMu.Unlock()
		own.requests--
		own.idle.Reset(podRunIdle)
	}, nil
}

// startPodRun is called with g.podMu held.
func (g *Gateway) startPodRun(cluster Cluster) (*podRun, error) {
	ctx, end := context.WithCancel(g.open)
	own := &podRun{run: newRunOf(projects.Run{Dir: cluster.Dir}), end: end}
	if err := g.addRun(ctx, own.run); err != nil {
		end()
		return nil, err
	}
	own.idle = time.AfterFunc(podRunIdle, func() {
		g.podMu.Lock()
		defer g.podMu.Unlock()
		if own.requests == 0 && g.podRuns[cluster] == own {
			delete(g.podRuns, cluster)
			own.end()
		}
	})
	g.podRuns[cluster] = own
	return own, nil
}
