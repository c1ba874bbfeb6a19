package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/host/selfimage"
	"github.com/kreg-dev/kreg/internal/image/imageref"
)

const (
	// kube-system exists from the start, and admits any pod.
	probeNamespace = "kube-system"
	probeLabel     = "kreg.dev/doctor"
	probeTimeout   = 90 * time.Second
)

// probes are a pod on each node, whose image is kreg's own binary. That the
// kubelet gets the image proves a pull through CRI, which ctr would bypass. The
// pod then asks the registry for its status.
type probes struct {
	image imageref.Ref
	// run is the value of probeLabel on the pods.
	run  string
	pods []corev1.Pod
}

func (v *visit) checkPull(ctx context.Context) Finding {
	if err := v.runProbes(ctx); err != nil {
		return failed("cannot run a probe pod: %v", err).
			remedy("kubectl --context " + v.cluster.Context() + " get nodes,pods --all-namespaces")
	}
	for _, pod := range v.probes.pods {
		if message := pullFailure(pod); message != "" {
			restart := v.engineCommand("exec %s systemctl restart containerd", pod.Spec.NodeName)
			return failed("%s: %s", pod.Spec.NodeName, message).remedy(restart).fixedBy(v.restartFailed)
		}
	}
	return ok("every node pulled %s through CRI", v.Clusters.Registry.Home().Format(v.probes.image))
}

// restartFailed repairs a containerd that runs with an older config than its file.
func (v *visit) restartFailed(ctx context.Context) error {
	var errs []error
	for _, node := range v.cluster.Nodes {
		failedHere := func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name && pullFailure(pod) != "" }
		if slices.ContainsFunc(v.probes.pods, failedHere) {
			errs = append(errs, v.Clusters.RestartContainerd(ctx, node))
		}
	}
	return errors.Join(errs...)
}

func (v *visit) checkFetch(context.Context) Finding {
	for _, pod := range v.probes.pods {
		ended := state(pod).Terminated
		if ended.ExitCode == 0 {
			continue
		}
		reason, _, _ := strings.Cut(strings.TrimPrefix(ended.Message, "kreg: "), "\n")
		look := "kubectl --context " + v.cluster.Context() + " -n kube-system get deployment/coredns networkpolicy"
		return failed("in a pod on %s, %s", pod.Spec.NodeName, reason).
			remedy("pods find the registry through cluster DNS: see `" + look + "`")
	}
	return ok("a pod on every node reached http://%s", v.endpoint)
}

// runProbes returns when each pod has ended or failed to pull.
func (v *visit) runProbes(ctx context.Context) error {
	if err := v.pushProbe(ctx); err != nil {
		return err
	}
	// A cluster that has only just started has no DNS yet. One whose DNS stays
	// away fails the fetch, which is the finding.
	_, _ = v.kubectl(ctx, nil, "wait", "--for=condition=Available", "deployment/coredns", "--timeout=40s")
	if err := v.deletePods(ctx); err != nil {
		return err
	}
	if err := v.createPods(ctx); err != nil {
		return err
	}
	return v.awaitPods(ctx)
}

func (v *visit) createPods(ctx context.Context) error {
	v.probes.run = strings.ToLower(rand.Text())
	var manifests []byte
	for _, node := range v.cluster.Nodes {
		text, err := json.Marshal(v.probePod(node.Name))
		if err != nil {
			return err
		}
		manifests = append(manifests, text...)
	}
	_, err := v.kubectl(ctx, manifests, "create", "--validate=false", "-f", "-")
	return err
}

func (v *visit) awaitPods(ctx context.Context) error {
	deadline := time.Now().Add(probeTimeout)
	for {
		pods, err := v.listPods(ctx)
		if err != nil {
			return err
		}
		if len(pods) != len(v.cluster.Nodes) {
			return errors.New("something deleted it")
		}
		pending := slices.IndexFunc(pods, isPending)
		if pending < 0 {
			v.probes.pods = pods
			return nil
		}
		if time.Now().After(deadline) {
			return v.stuckError(ctx, pods[pending])
		}
		time.Sleep(300 * time.Millisecond)
	}
}

func (v *visit) listPods(ctx context.Context) ([]corev1.Pod, error) {
	text, err := v.kubectl(ctx, nil, "get", "pods", "--selector", probeLabel+"="+v.probes.run, "-o", "json")
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("reading the list of pods: %w", err)
	}
	return list.Items, nil
}

func (v *visit) stuckError(ctx context.Context, pod corev1.Pod) error {
	events, _ := v.kubectl(ctx, nil, "events", "--for", "pod/"+pod.Name, "--types=Warning", "--no-headers")
	return fmt.Errorf("on %s it is still %s after %s\n%s", pod.Spec.NodeName, pod.Status.Phase, probeTimeout, events)
}

func (v *visit) deletePods(ctx context.Context) error {
	if v.probes.run == "" {
		return nil
	}
	_, err := v.kubectl(ctx, nil, "delete", "pods", "--selector", probeLabel+"="+v.probes.run, "--force")
	return err
}

func (v *visit) pushProbe(ctx context.Context) error {
	if v.probes.image.Tag != "" {
		return nil
	}
	binary, err := selfimage.Find(ctx, v.Clusters.Engine.Platform.Architecture, v.Clusters.Log)
	if err != nil {
		return err
	}
	image, err := binary.Image(ctx)
	if err != nil {
		return err
	}
	c := v.Clusters.Registry
	// The tag is new each time, so that doctors side by side remove only their own.
	v.probes.image = imageref.Ref{Repository: api.ProbeRepository, Tag: strings.ToLower(rand.Text()[:8])}
	return remote.Write(c.Reference(v.probes.image), image, c.Options(ctx)...)
}

func (v *visit) probePod(node string) corev1.Pod {
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kreg-doctor-", Labels: map[string]string{probeLabel: v.probes.run}},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Tolerations:   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{
				Name:                     "probe",
				Image:                    v.Clusters.Registry.Home().Format(v.probes.image),
				ImagePullPolicy:          corev1.PullAlways,
				Args:                     []string{"status", "--registry", v.endpoint},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			}},
		},
	}
}

func (v *visit) removeProbes(ctx context.Context) {
	podsErr := v.deletePods(ctx)
	imageErr := v.removeImage(ctx)
	if err := errors.Join(podsErr, imageErr); err != nil {
		v.Clusters.Log.Warnf("the probe was not removed: %v", err)
	}
}

func (v *visit) removeImage(ctx context.Context) error {
	if v.probes.image.Tag == "" {
		return nil
	}
	removal := api.Removal{Names: []string{v.probes.image.String()}, IgnoreMissing: true}
	_, err := v.Clusters.Registry.Remove(ctx, removal)
	return err
}

func (v *visit) kubectl(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	return v.Clusters.Kubectl(ctx, v.cluster, stdin, append([]string{"--namespace", probeNamespace}, args...)...)
}

func state(pod corev1.Pod) corev1.ContainerState {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerState{}
	}
	return pod.Status.ContainerStatuses[0].State
}

func isPending(pod corev1.Pod) bool { return state(pod).Terminated == nil && pullFailure(pod) == "" }

// pullFailure returns why a pod's image could not be pulled, or "".
func pullFailure(pod corev1.Pod) string {
	if waiting := state(pod).Waiting; waiting != nil && strings.Contains(waiting.Reason, "ImagePull") {
		return cmp.Or(waiting.Message, waiting.Reason)
	}
	return ""
}
