package upgrade

import (
	"fmt"
	"strings"
	"testing"
)

// podOf returns a pod of the Deployments that select app.
func podOf(app, uid string, restarts int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s-pod, namespace: upgrade-test, uid: %s, labels: {app: %[1]s}},
status: {containerStatuses: [{name: main, restartCount: %[3]d, lastState: {terminated: {exitCode: 2, reason: Error}}}]}}`, app, uid, restarts)
}

func TestNotRestarted(t *testing.T) {
	const server = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: server, namespace: upgrade-test},
spec: {selector: {matchLabels: {app: s}}, template: {spec: {}}}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}`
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
