package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/kubetest"
)

func deployment(status string) string {
	return `
apiVersion: apps/v1
kind: Deployment
metadata: {name: op, namespace: ns, generation: 2, annotations: {deployment.kubernetes.io/revision: "2"}}
spec: {selector: {matchLabels: {app: op}}, template: {spec: {serviceAccountName: robot}}}
status: {observedGeneration: 2, ` + status + `}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: op-new, namespace: ns, labels: {app: op}, annotations: {deployment.kubernetes.io/revision: "2"}, ownerReferences: [{uid: op, controller: true}]}
`
}

func pod(owner, container string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s-pod, namespace: ns, labels: {app: op}, ownerReferences: [{uid: %[1]s, controller: true}]}
status: {containerStatuses: [{name: manager, image: "quay.io/org/op:1", %[2]s}]}
`, owner, container)
}

func warning(uid, reason, message string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {name: %s, namespace: ns}, type: Warning, involvedObject: {uid: %s}, reason: %[1]s, message: %[3]q}", reason, uid, message)
}

// patience is a context whose deadline passes when the test says so.
type patience struct {
	context.Context
	done chan struct{}
}

func (p patience) Done() <-chan struct{} { return p.done }

func (p patience) Err() error {
	select {
	case <-p.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

// waitBriefly runs wait, and lets its deadline pass after the first look.
func waitBriefly(t *testing.T, server *kubetest.Server, wait func(context.Context, *kube.Client) error) error {
	ctx := patience{context.WithoutCancel(t.Context()), make(chan struct{})}
	return wait(ctx, server.Client(kube.Options{Waiting: func(string, string) { close(ctx.done) }}))
}

const (
	rollingOut = "updatedReplicas: 1, replicas: 1, conditions: [{type: Available, status: 'False', reason: MinimumReplicasUnavailable}]"
	crashLoop  = "restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 2, reason: Error}}"
	noAccount  = `conditions: [{type: ReplicaFailure, status: 'True', message: 'serviceaccount "robot" not found'}]`
)

func operatorRef() kube.Ref {
	return kube.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "ns", Name: "op"}
}

func TestWaitStopsEarlyAndNamesTheCause(t *testing.T) {
	waiting := func(reason, message string) []string {
		return []string{deployment(rollingOut), pod("op-new", fmt.Sprintf("state: {waiting: {reason: %s, message: %q}}", reason, message))}
	}
	for _, tc := range []struct {
		name, refused string
		objects, want []string
	}{
		{name: "crash", objects: []string{deployment(rollingOut), pod("op-new", crashLoop), warning("op-new-pod", "BackOff", "restarting failed container")},
			want: []string{"keeps crashing: exit code 2", "condition Available=False (MinimumReplicasUnavailable)", "event BackOff: restarting", "| panic: boom"}},
		{name: "no service account", objects: []string{deployment(noAccount), warning("op-new", "FailedCreate", "error looking up service account")},
			want: []string{`serviceaccount "robot" not found`, "ReplicaSet ns/op-new\n    event FailedCreate: error looking up"}},
		{name: "pod security", objects: []string{deployment(`conditions: [{type: ReplicaFailure, status: 'True', message: violates PodSecurity}]`)}, want: []string{"violates PodSecurity"}},
		{name: "refused pull", refused: "it is offline", objects: waiting("ImagePullBackOff", "Back-off"), want: []string{"cannot pull quay.io/org/op:1: kreg refused it: it is offline"}},
		{name: "no such image", objects: waiting("ErrImagePull", "quay.io/org/op:1: not found"), want: []string{"not found"}},
		{name: "no command", objects: waiting("CreateContainerError", "no command specified"), want: []string{"cannot be created: no command specified"}},
		{name: "wrong command", objects: []string{deployment(rollingOut), pod("op-new", "state: {terminated: {exitCode: 128, reason: StartError, message: no such file or directory}}")}, want: []string{"cannot start: no such file"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := kubetest.New(t, tc.objects...)
			server.Mux.HandleFunc("/api/v1/namespaces/ns/pods/op-new-pod/log", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "panic: boom") })
			c := server.Client(kube.Options{Refused: func(context.Context, string) string { return tc.refused }})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			expect.Error(t, c.Wait(ctx, operatorRef()), append(tc.want, "gave up on Deployment ns/op")...)
		})
	}
}

func TestInspect(t *testing.T) {
	const (
		done    = "updatedReplicas: 1, replicas: 1, availableReplicas: 1"
		service = "{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: ns}}"
		hook    = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: h}, webhooks: [{name: h, clientConfig: {caBundle: %q, service: {name: %s, namespace: ns}}}]}"
		crd     = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: c}, spec: {%s}, status: {conditions: [%s]}}"
		app     = "{apiVersion: %s, kind: %s, metadata: {name: a, namespace: ns}, spec: {selector: {matchLabels: {app: op}}, %s}, status: {%s}}"
	)
	refusal, noRobot := warning("a", "FailedCreate", "violates PodSecurity"), warning("a", "FailedCreate", `serviceaccount "robot" not found`)
	established := "{type: Established, status: 'True'}"
	for _, tc := range []struct {
		name    string
		objects []string // the first is inspected
		want    string
	}{
		{"rolled out", []string{deployment(done)}, "ready"},
		{"stale status", []string{strings.Replace(deployment(done), "observedGeneration: 2", "observedGeneration: 1", 1)}, "waiting: its controller has not seen"},
		{"old pod serves", []string{deployment("updatedReplicas: 1, replicas: 2, availableReplicas: 1")}, "waiting: 1 of 1 replicas"},
		{"old pod stops", []string{deployment(done), "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ns, labels: {app: op, pod-template-hash: h}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: op-h, controller: true}], deletionTimestamp: '2020-01-01T00:00:00Z'}, status: {phase: Running}}"}, "waiting: the old pod p"},
		{"old pod crashes", []string{deployment(rollingOut), pod("op-old", crashLoop)}, "waiting: 1 of 1 replicas"},
		{"first crash", []string{deployment(rollingOut), pod("op-new", strings.Replace(crashLoop, "3", "1", 1))}, "waiting: container manager keeps crashing"},
		{"account came late", []string{deployment(noAccount), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: ns}}"}, "waiting: serviceaccount"},
		{"slow registry", []string{deployment(rollingOut), pod("op-new", "state: {waiting: {reason: ErrImagePull, message: i/o timeout}}")}, "waiting: container manager cannot pull"},
		{"StatefulSet", []string{fmt.Sprintf(app, "apps/v1", "StatefulSet", "", ""), pod("a", crashLoop)}, "permanent: container manager keeps crashing"},
		{"partitioned StatefulSet", []string{fmt.Sprintf(app, "apps/v1", "StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", "updatedReplicas: 1, readyReplicas: 2")}, "ready"},
		{"DaemonSet", []string{fmt.Sprintf(app, "apps/v1", "DaemonSet", "", "desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2")}, "waiting: 1 of 2 pods"},
		{"StatefulSet with no account", []string{fmt.Sprintf(app, "apps/v1", "StatefulSet", "template: {spec: {serviceAccountName: robot}}", ""), noRobot}, `permanent: serviceaccount "robot"`},
		{"refused DaemonSet", []string{fmt.Sprintf(app, "apps/v1", "DaemonSet", "", "desiredNumberScheduled: 1"), refusal}, "permanent: violates PodSecurity"},
		{"refused Job", []string{fmt.Sprintf(app, "batch/v1", "Job", "", ""), refusal}, "permanent: violates PodSecurity"},
		{"Job over its quota", []string{fmt.Sprintf(app, "batch/v1", "Job", "", ""), warning("a", "FailedCreate", "exceeded quota")}, "waiting: exceeded quota"},
		{"Job admitted since", []string{fmt.Sprintf(app, "batch/v1", "Job", "", ""), refusal, warning("a", "SuccessfulCreate", "")}, "waiting: the job has not completed"},
		{"another's refusal", []string{fmt.Sprintf(app, "batch/v1", "Job", "", ""), warning("b", "FailedCreate", "violates PodSecurity")}, "waiting: the job has not completed"},
		{"failed Job", []string{fmt.Sprintf(app, "batch/v1", "Job", "", "conditions: [{type: Failed, status: 'True', message: too many tries}]")}, "permanent: the job failed: too many tries"},
		{"complete Job", []string{fmt.Sprintf(app, "batch/v1", "Job", "", "conditions: [{type: Complete, status: 'True'}]")}, "ready"},
		{"new CRD", []string{fmt.Sprintf(crd, "", "")}, "waiting: CRD c is not established"},
		{"established CRD", []string{fmt.Sprintf(crd, "", established)}, "ready"},
		{"clashing CRD", []string{fmt.Sprintf(crd, "", "{type: NamesAccepted, status: 'False', message: in use}")}, "permanent: its names were refused: in use"},
		{"conversion gone", []string{fmt.Sprintf(crd, "conversion: {webhook: {clientConfig: {service: {name: s, namespace: ns}}}}", established)}, "waiting: the conversion webhook calls Service ns/s, which does not exist"},
		{"no CA", []string{fmt.Sprintf(hook, "", "up"), fmt.Sprintf(service, "up")}, "waiting: webhook h has no CA bundle"},
		{"webhook down", []string{fmt.Sprintf(hook, "Y2E=", "down"), fmt.Sprintf(service, "down")}, "waiting: webhook h does not answer"},
		{"webhook answers 404", []string{fmt.Sprintf(hook, "Y2E=", "up"), fmt.Sprintf(service, "up")}, "ready"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server := kubetest.New(t, tc.objects...)
			server.Mux.HandleFunc("/api/v1/namespaces/ns/services/https:down:443/proxy", func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "no endpoints available", http.StatusServiceUnavailable)
			})
			state, err := server.Client(kube.Options{}).Inspect(t.Context(), kube.RefOf(kubetest.Parse(t, tc.objects...)[0]))
			got := "waiting: " + state.Reason
			if state.Ready {
				got = "ready"
			} else if state.Permanent {
				got = "permanent: " + state.Reason
			}
			if err != nil || !strings.HasPrefix(got, tc.want) {
				t.Errorf("got %q, %v; want %q", got, err, tc.want)
			}
		})
	}
}

func TestTimeOutBlamesTheWorkloadBeforeItsWebhook(t *testing.T) {
	hook := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: h}, webhooks: [{clientConfig: {service: {name: s, namespace: ns}}}]}"
	server := kubetest.New(t, hook, deployment(rollingOut), pod("op-new", "state: {running: {}}"), warning("op-new-pod", "Unhealthy", "Readiness probe failed"))
	err := waitBriefly(t, server, func(ctx context.Context, c *kube.Client) error {
		return c.Wait(ctx, kube.RefOf(kubetest.Parse(t, hook)[0]), operatorRef())
	})
	expect.Error(t, err, "timed out after", "Deployment ns/op: container manager is running but does not pass its readiness probe", "event Unhealthy: Readiness probe failed")
}

func TestWaitGoneNamesTheFinalizer(t *testing.T) {
	server := kubetest.New(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ns, finalizers: [example.com/hold]}}")
	err := waitBriefly(t, server, func(ctx context.Context, c *kube.Client) error {
		return c.WaitGone(ctx, kube.RefOf(server.Objects()[0]))
	})
	expect.Error(t, err, "deletion of ConfigMap ns/c", "finalizer example.com/hold")
}

func TestInterruptIsNotDiagnosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := kubetest.New(t, deployment(rollingOut)).Client(kube.Options{Waiting: func(string, string) { cancel() }})
	if err := c.Wait(ctx, operatorRef()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}
