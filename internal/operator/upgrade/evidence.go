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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/outcome"
)

// evidence holds the content of files, by their paths in a path's directory of artifacts.
type evidence map[string][]byte

// saveEvidence writes what it can. The failure matters more than a gap in its record.
func (r *pathRun) saveEvidence(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	failure := r.result.Failure()
	cause := fmt.Sprintf("%s failed at %s\n\n%s\n", r.result.Name, r.result.Title(*failure), failure.Error)
	files := evidence{"cause.txt": []byte(cause)}
	var collectErr error
	if r.kube != nil {
		collectErr = r.collect(ctx, files)
	}
	dir := r.artifactsDir()
	writeErr := files.write(dir)
	if err := errors.Join(collectErr, writeErr); err != nil {
		r.Log.Warnf("some evidence is missing from %s: %v", dir, err)
	}
	r.result.Artifacts = dir
}

func (r *pathRun) artifactsDir() string {
	name := regexp.MustCompile(`[^\w.]+`).ReplaceAllString(strings.Join(r.result.Releases, " to "), "-")
	name = name[:min(len(name), 100)]
	return filepath.Join(r.Artifacts, fmt.Sprintf("%d-%s", r.index+1, name))
}

func (e evidence) write(dir string) error {
	// An earlier run's logs would pass for this one's.
	errs := []error{os.RemoveAll(filepath.Join(dir, "logs"))}
	for name, data := range e {
		errs = append(errs, outcome.WriteFile(filepath.Join(dir, name), data))
	}
	return errors.Join(errs...)
}

func (r *pathRun) collect(ctx context.Context, files evidence) error {
	refs, err := r.involvedObjects(ctx)
	if err != nil {
		return err
	}
	var errs []error
	var eventLog bytes.Buffer
	for _, namespace := range r.involvedNamespaces(refs) {
		events, err := r.kube.Events(ctx, namespace)
		errs = append(errs, err)
		for _, event := range events {
			when := kube.EventTime(event).UTC().Format(time.RFC3339)
			object := event.InvolvedObject.Kind + " " + namespace + "/" + event.InvolvedObject.Name
			fmt.Fprintf(&eventLog, "%s %s %s %s: %s\n", when, event.Type, object, event.Reason, event.Message)
		}
		pods, err := r.kube.ListPods(ctx, namespace, "")
		errs = append(errs, err)
		for _, pod := range pods {
			refs = append(refs, kube.PodRef(pod))
			r.collectLogs(ctx, pod, files)
		}
	}
	objects, err := r.dump(ctx, refs)
	errs = append(errs, err)
	files["events.txt"] = eventLog.Bytes()
	files["objects.yaml"] = objects
	return errors.Join(errs...)
}

// involvedObjects names what the releases made, their CRDs and the samples.
func (r *pathRun) involvedObjects(ctx context.Context) ([]kube.Ref, error) {
	crds, err := r.liveCRDs(ctx)
	if err != nil {
		return nil, err
	}
	refs := slices.Concat(r.installed, r.operator.Created)
	for _, name := range r.ownCRDs {
		refs = append(refs, kube.CRD(name))
	}
	for _, s := range r.samples {
		refs = append(refs, servedAs(crds, s.ref)[0])
	}
	return refs, nil
}

// involvedNamespaces returns those of the plan and of refs, sorted.
func (r *pathRun) involvedNamespaces(refs []kube.Ref) []string {
	namespaces := sets.New(r.Plan.Namespace)
	for _, step := range r.Plan.Setup {
		namespaces.Insert(step.Namespace)
	}
	for _, ref := range refs {
		namespaces.Insert(ref.Namespace)
	}
	namespaces.Delete("")
	return sets.List(namespaces)
}

func (r *pathRun) collectLogs(ctx context.Context, pod *corev1.Pod, files evidence) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		name := pod.Namespace + "_" + pod.Name + "_" + container.Name
		for suffix, previous := range map[string]bool{".log": false, ".previous.log": true} {
			log, err := r.kube.Logs(ctx, kube.PodRef(pod), kube.LogOptions{Container: container.Name, Previous: previous})
			if err != nil {
				continue // A container that has not run, or not run before, has no log.
			}
			files[filepath.Join("logs", name+suffix)] = []byte(log)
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
		obj, err := r.kube.Get(ctx, ref)
		if kube.IsAbsent(err) {
			continue
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", ref, err))
			continue
		}
		obj.SetManagedFields(nil)
		objs = append(objs, obj)
	}
	var out bytes.Buffer
	errs = append(errs, kubeyaml.Write(&out, objs))
	return out.Bytes(), errors.Join(errs...)
}

// keep leaves the cluster as it failed, and says how to reach it and be rid of it.
func (r *pathRun) keep() {
	r.result.Kept = r.kube.Context
	r.dirty = true
	if r.cluster == "" {
		r.Log.Warnf("left the failed path in the namespace %s of %s; later paths would not start clean, so they do not run",
			r.Plan.Namespace, r.kube.Context)
		return
	}
	kubeconfig := filepath.Join(r.result.Artifacts, "kubeconfig")
	if err := r.kube.WriteKubeconfig(kubeconfig, r.Plan.Namespace); err != nil {
		r.Log.Warnf("saving the kubeconfig: %v", err)
	}
	r.Log.Warnf("kept the cluster; look with `kubectl --kubeconfig %s get pods`, "+
		"and remove it with `kreg cluster delete --name %s`", kubeconfig, r.cluster)
}
