package upgrade

import (
	"fmt"
	"strings"
	"testing"
)

// podOf returns a pod of the Deployment that selects app: manager for "a", and server for "s".
func podOf(app, uid string, restarts int) string {
	owner := map[string]string{"a": "manager", "s": "server"}[app]
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s-pod, namespace: upgrade-test, uid: %s, labels: {app: %[1]s, pod-template-hash: h},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[4]s-h, controller: true}]},
status: {containerStatuses: [{name: main, restartCount: %[3]d, lastState: {terminated: {exitCode: 2, reason: Error}}}]}}`, app, uid, restarts, owner)
}

const server = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: server, namespace: upgrade-test},
spec: {selector: {matchLabels: {app: s}}, template: {spec: {}}}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`

func TestNotRestartedIgnoresPodsThatOnlyMatchTheSelector(t *testing.T) {
	const set = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s-h, namespace: upgrade-test,
ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: %[1]s, controller: true}]}}`
	operatorPod := func(uid string) string { return strings.Replace(podOf("a", uid, 0), "{app: a,", "{app: s,", 1) }
	for change, verdict := range map[string]string{operatorPod("second"): "passed", podOf("s", "second", 0): "2: checks: c"} {
		w := newWorld(t)
		w.Put(server, fmt.Sprintf(set, "server"), fmt.Sprintf(set, "manager"), podOf("s", "first", 0), operatorPod("first"))
		w.onUpgrade = func() error { w.Put(change); return nil }
		wantVerdict(t, w.run(t.Context(), twoReleases+"checks: [{name: c, notRestarted: Deployment/server}]")[0], verdict)
	}
}

func TestNotRestarted(t *testing.T) {
	for _, tc := range []struct{ change, verdict, cause string }{
		{podOf("s", "first", 1), "passed", ""},
		{podOf("s", "first", 2), "2: checks: c", "a container of its pod s-pod started again"},
		{podOf("s", "second", 0), "2: checks: c", "its pod s-pod is gone"},
		{strings.Replace(server, "spec: {}", "spec: {hostname: h}", 1), "2: checks: c", "its pod template gained a field"},
	} {
		w := newWorld(t)
		w.Put(server, podOf("s", "first", 1))
		w.onUpgrade = func() error { w.Put(tc.change); return nil }
		wantVerdict(t, w.run(t.Context(), twoReleases+"checks: [{name: c, notRestarted: Deployment/server}]")[0], tc.verdict, tc.cause)
	}
}
