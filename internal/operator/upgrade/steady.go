package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kreg-dev/kreg/internal/kube"
)

// readyState is a release at the moment that it became ready.
type readyState struct {
	at time.Time
	// A later pod's restarts count from zero, so the user's commands may replace pods.
	restarts map[containerID]int32
}

type containerID struct{ podUID, name string }

func (r *pathRun) rememberReady(ctx context.Context) error {
	r.ready = readyState{time.Now(), map[containerID]int32{}}
	return r.eachContainer(ctx, func(pod *corev1.Pod, status corev1.ContainerStatus) error {
		r.ready.restarts[containerID{string(pod.UID), status.Name}] = status.RestartCount
		return nil
	})
}

// confirmSteady watches a release until it has settled, since an operator can be
// ready for a moment and then crash, or rewrite a sample. The first release of a
// path is not the one on trial, and is checked once.
func (r *pathRun) confirmSteady(ctx context.Context, hop int) error {
	for {
		left := time.Until(r.ready.at.Add(*r.Plan.Settle))
		if err := r.kube.Wait(ctx, r.longRunning()...); err != nil {
			return err
		}
		if err := r.confirmNoRestart(ctx); err != nil {
			return err
		}
		if err := r.confirmSamples(ctx, hop); err != nil {
			return err
		}
		if hop == 0 || left <= 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(left, time.Second)):
		}
	}
}

func (r *pathRun) confirmNoRestart(ctx context.Context) error {
	return r.eachContainer(ctx, func(pod *corev1.Pod, status corev1.ContainerStatus) error {
		if status.RestartCount <= r.ready.restarts[containerID{string(pod.UID), status.Name}] {
			return nil
		}
		text := fmt.Sprintf("container %s of %s restarted after the release was ready", status.Name, kube.PodRef(pod))
		if exit := status.LastTerminationState.Terminated; exit != nil {
			text += fmt.Sprintf(": exit code %d (%s)", exit.ExitCode, exit.Reason)
		}
		lastRun := kube.LogOptions{Container: status.Name, Previous: true, Lines: 10}
		log, _ := r.kube.Logs(ctx, kube.PodRef(pod), lastRun) // It only adds to the cause.
		return errors.New(text + tail(log).String())
	})
}

// longRunning leaves out the release's Jobs, which have completed and may expire.
func (r *pathRun) longRunning() []kube.Ref {
	isJob := func(ref kube.Ref) bool { return ref.GroupKind().String() == "Job.batch" }
	return slices.DeleteFunc(slices.Clone(r.installed), isJob)
}

func (r *pathRun) eachContainer(ctx context.Context, visit func(*corev1.Pod, corev1.ContainerStatus) error) error {
	for _, ref := range r.longRunning() {
		if !kube.IsWorkload(ref) {
			continue
		}
		pods, err := r.kube.Pods(ctx, ref)
		if err != nil {
			return fmt.Errorf("reading the pods of %s: %w", ref, err)
		}
		for _, pod := range pods {
			for _, status := range kube.ContainerStatuses(pod) {
				if err := visit(pod, status); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
