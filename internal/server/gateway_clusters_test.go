package server_test

import (
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/server/cache"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

const nodePull = "/v2/org/app/manifests/1?ns=quay.io"

func nodeOf(project, cluster string) []string {
	return []string{api.ClusterHeader, cluster, api.ProjectHeader, api.EncodeProject(project)}
}

func (k *kreg) claim(run *suite, cluster string) {
	check(k.ClaimCluster(k.t.Context(), run.ID, cluster))
}

// end returns once the daemon has seen the run end.
func (s *suite) end() {
	s.End()
	expect.Eventually(s.t, time.Minute, "the end of the run", func() bool {
		_, err := s.Record(s.t.Context())
		return err != nil
	})
}

func TestClusterIsOfflineForAsLongAsItsRun(t *testing.T) {
	k, quay := startCache(t, cache.Options{})
	quay.Image("org/app:1")
	run := k.offline(projectA)
	k.claim(run, "dev")

	k.want(404, "HEAD", nodePull, "", nodeOf(projectA, "dev")...)
	run.wantRows("quay.io/org/app:1 refused")

	run.end()
	k.want(200, "HEAD", nodePull, "", nodeOf(projectA, "dev")...)
	expect.Error(t, k.ClaimCluster(t.Context(), run.ID, "dev"), "the run has ended")
}

func TestRunLeavesOtherClustersAlone(t *testing.T) {
	k, quay := startCache(t, cache.Options{})
	quay.Image("org/app:1")
	run := k.offline(projectA)
	k.claim(run, "dev")

	k.want(200, "HEAD", nodePull, "", nodeOf(projectA, "other")...)
	k.want(200, "HEAD", nodePull, "", nodeOf(projectB, "dev")...)
	run.wantRows()
}

func TestClusterOfSeveralRunsCountsForEach(t *testing.T) {
	k, quay := startCache(t, cache.Options{})
	quay.Image("org/app:1")
	outer := k.online(projectA)
	inner := k.run(projectA, api.NewRun{Parent: outer.ID, Offline: true})
	beside := k.online(projectA)
	for _, run := range []*suite{outer, inner, beside} {
		k.claim(run, "dev")
	}

	k.want(404, "HEAD", nodePull, "", nodeOf(projectA, "dev")...)
	for _, run := range []*suite{outer, inner, beside} {
		run.wantRows("quay.io/org/app:1 refused")
	}

	inner.end()
	k.want(200, "HEAD", nodePull, "", nodeOf(projectA, "dev")...)
}

func TestClusterThatARunUsesIsNotFreeForOneBesideIt(t *testing.T) {
	k, quay := startCache(t, cache.Options{})
	quay.Image("org/app:1")
	isFree := func(run *suite, cluster string) bool {
		return expect.Must(k.ClaimFreeCluster(t.Context(), run.ID, cluster))
	}
	outer := k.online(projectA)
	maker := k.run(projectA, api.NewRun{Parent: outer.ID})
	beside := k.offline(projectA)

	expect.Equal(t, "a cluster that no run uses", isFree(maker, "found") && isFree(beside, "found"), true)
	k.claim(maker, "made")
	maker.end()
	expect.Equal(t, "a cluster that the outer run has kept", isFree(beside, "made"), false)
	k.want(200, "HEAD", nodePull, "", nodeOf(projectA, "made")...)
	outer.wantRows("quay.io/org/app:1 network")

	inner := k.run(projectA, api.NewRun{Parent: outer.ID})
	expect.Equal(t, "a cluster of the run around it", isFree(inner, "made"), true)
}
