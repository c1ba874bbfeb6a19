package upgrade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
)

// saveEvidence writes what it can. The failure matters more than a gap in its record.
func (r *pathRun) saveEvidence(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	name := regexp.MustCompile(`[^\w.]+`).ReplaceAllString(strings.Join(r.result.Releases, " to "), "-")
	dir := filepath.Join(r.Artifacts, fmt.Sprintf("%d-%s", r.index+1, name[:min(len(name), 100)]))
	failure := r.result.Failure()
	files := map[string][]byte{"cause.txt": fmt.Appendf(nil, "%s failed at %s\n\n%s\n", r.result.Name, r.result.Title(*failure), failure.Error)}
	var errs []error
	if r.kube != nil {
		errs = append(errs, r.collect(ctx, files))
	}
	// An earlier run's logs would pass for this one's.
	errs = append(errs, os.RemoveAll(filepath.Join(dir, "logs")))
	for name, data := range files {
		path := filepath.Join(dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
	}
	if err := errors.Join(errs...); err != nil {
		r.Log.Warnf("some evidence is missing from %s: %v", dir, err)
	}
	r.result.Artifacts = dir
}

func (r *pathRun) collect(ctx context.Context, files map[string][]byte) error {
	crds, err := r.liveCRDs(ctx)
	if err != nil {
		return err
	}
	refs := slices.Concat(r.installed, r.operator.Created)
	for _, name := range r.ownCRDs {
		refs = append(refs, kube.CRD(name))
	}
	for _, s := range r.samples {
		refs = append(refs, servedAs(crds, s.ref)[0])
	}
	namespaces := []string{r.Plan.Namespace}
	for _, step := range r.Plan.Setup {
		namespaces = append(namespaces, step.Namespace)
	}
	for _, ref := range refs {
		namespaces = append(namespaces, ref.Namespace)
	}
	var errs []error
	var events bytes.Buffer
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		if namespace == "" {
			continue
		}
		list, err := r.kube.Events(ctx, namespace)
		for _, e := range list {
			fmt.Fprintf(&events, "%s %s %s %s/%s %s: %s\n", kube.EventTime(e).UTC().Format(time.RFC3339), e.Type, e.InvolvedObject.Kind, namespace, e.InvolvedObject.Name, e.Reason, e.Message)
		}
		pods, podsErr := kube.ListAs[corev1.Pod](ctx, r.kube, kube.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace}, "")
		for _, pod := range pods {
			refs = append(refs, kube.PodRef(pod))
			r.collectLogs(ctx, pod, files)
		}
		errs = append(errs, err, podsErr)
	}
	files["events.txt"] = events.Bytes()
	files["objects.yaml"], err = r.dump(ctx, refs)
	return errors.Join(append(errs, err)...)
}

func (r *pathRun) collectLogs(ctx context.Context, pod *corev1.Pod, files map[string][]byte) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for suffix, previous := range map[string]bool{".log": false, ".previous.log": true} {
			// A container that has not run, or not run before, has no log.
			if log, err := r.kube.Logs(ctx, kube.PodRef(pod), kube.LogOptions{Container: container.Name, Previous: previous}); err == nil {
				files[filepath.Join("logs", pod.Namespace+"_"+pod.Name+"_"+container.Name+suffix)] = []byte(log)
			}
		}
	}
}

// dump leaves out Secrets, since CI publishes these files.
func (r *pathRun) dump(ctx context.Context, refs []kube.Ref) ([]byte, error) {
	var objs []*unstructured.Unstructured
	var errs []error
	for i, ref := range refs {
		if ref.Kind == "Secret" || slices.ContainsFunc(refs[:i], ref.Same) {
			continue
		}
		if obj, err := r.kube.Get(ctx, ref); err == nil {
			obj.SetManagedFields(nil)
			objs = append(objs, obj)
		} else if !kube.IsAbsent(err) {
			errs = append(errs, fmt.Errorf("%s: %w", ref, err))
		}
	}
	var out bytes.Buffer
	errs = append(errs, kubeyaml.Write(&out, objs))
	return out.Bytes(), errors.Join(errs...)
}

// keep leaves the cluster as it failed, and says how to reach it and be rid of it.
func (r *pathRun) keep() {
	r.result.Kept, r.dirty = r.kube.Context, true
	if r.cluster == "" {
		r.Log.Warnf("left the failed path in the namespace %s of %s; later paths would not start clean, so they do not run", r.Plan.Namespace, r.kube.Context)
		return
	}
	kubeconfig := filepath.Join(r.result.Artifacts, "kubeconfig")
	if err := r.kube.WriteKubeconfig(kubeconfig, r.Plan.Namespace); err != nil {
		r.Log.Warnf("saving the kubeconfig: %v", err)
	}
	r.Log.Warnf("kept the cluster; look with `kubectl --kubeconfig %s get pods`, and remove it with `kreg cluster delete --name %s`", kubeconfig, r.cluster)
}
