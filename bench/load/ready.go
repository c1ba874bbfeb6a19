//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kreg-dev/kreg/bench/internal/shell"
)

// method is one way to get an image from the engine to the nodes.
type method struct {
	name, image string
	command     []string
	// policy is the cheapest with which a moved tag gives the new image.
	policy corev1.PullPolicy
	// The second load is apart, since it may be the one in which an engine first compresses the base.
	first, second, later []time.Duration
}

// timeToReady measures from the command until a pod is Ready on each of two nodes.
func (b *bench) timeToReady(ctx context.Context) (err error) {
	create := []string{b.Kreg, "cluster", "create", "--name", b.name, "--image", b.nodeImage, "--workers=1", "--wait=5m"}
	if err := b.Run(ctx, create...); err != nil {
		return err
	}
	defer func() {
		deleteErr := b.Run(context.Background(), b.Kreg, "cluster", "delete", "--name", b.name)
		removeErr := b.removeImages()
		err = errors.Join(err, deleteErr, removeErr)
	}()
	err = b.RunAll(ctx,
		[]string{"kubectl", "wait", "--timeout=5m", "--for=condition=Ready", "nodes", "--all"},
		[]string{"kubectl", "wait", "--timeout=5m", "--for=create", "serviceaccount/default"})
	if err != nil {
		return err
	}
	methods := b.methods()
	for range b.rounds {
		for _, m := range methods {
			if err := b.round(ctx, m); err != nil {
				return err
			}
		}
	}
	return printMethods(methods)
}

// methods returns the two peers, kind and push, and then kreg's.
func (b *bench) methods() []*method {
	// The engines complete a name that has no registry in different ways.
	repository := "example.test/" + b.name
	kindLoad := []string{"kind", "load", "docker-image", "--name", b.name}
	push := []string{b.engine, "push"}
	if b.engine == "podman" {
		// docker-image calls docker, whatever the provider.
		const script = `rm -f saved.tar && podman save -o saved.tar "$1" && kind load image-archive --name "$0" saved.tar`
		kindLoad = []string{"env", "KIND_EXPERIMENTAL_PROVIDER=podman", "sh", "-c", script, b.name}
		push = append(push, "--tls-verify=false")
	}
	return []*method{{
		name:    "kind load",
		image:   repository + ":kind",
		command: kindLoad,
		policy:  corev1.PullIfNotPresent,
	}, {
		name:    b.engine + " push",
		image:   fmt.Sprintf("localhost:%d/%s:push", b.Port, b.name),
		command: push,
		policy:  corev1.PullAlways,
	}, {
		name:    "kreg load",
		image:   repository + ":kreg",
		command: []string{b.Kreg, "load"},
		policy:  corev1.PullIfNotPresent,
	}}
}

func printMethods(methods []*method) error {
	kind, push := methods[0], methods[1]
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "200 MB base, 20 MB top; medians\tfirst load\tfirst rebuild\t"+
		"later rebuilds\tspeed vs push\tspeed vs kind")
	for _, m := range methods {
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f s\t%.2f s\t%.2fx\t%.2fx\n", m.name,
			median(m.first).Seconds(), median(m.second).Seconds(),
			median(m.later).Seconds(), speed(m.later, push.later), speed(m.later, kind.later))
	}
	return table.Flush()
}

// speed says how many times faster than its peer a method is.
func speed(times, peer []time.Duration) float64 {
	return median(peer).Seconds() / median(times).Seconds()
}

// round loads a new image, and then four rebuilds of its top layer.
func (b *bench) round(ctx context.Context, m *method) error {
	base := b.name + ":base"
	if err := b.addLayer(ctx, base, b.base, 200*megabyte); err != nil {
		return err
	}
	for n := range 5 {
		if err := b.addLayer(ctx, m.image, base, 20*megabyte); err != nil {
			return err
		}
		start := time.Now()
		if err := b.Run(ctx, append(m.command, m.image)...); err != nil {
			return err
		}
		sent := time.Since(start)
		if err := b.runPods(ctx, m); err != nil {
			return err
		}
		took := time.Since(start)
		switch n {
		case 0:
			m.first = append(m.first, took)
		case 1:
			m.second = append(m.second, took)
		default:
			m.later = append(m.later, took)
		}
		fmt.Fprintf(os.Stderr, "%s, build %d: sent after %.2f s, Ready after %.2f s\n",
			m.name, n+1, sent.Seconds(), took.Seconds())
		if err := b.Run(ctx, "kubectl", "delete", "pods", "--all"); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) runPods(ctx context.Context, m *method) error {
	container := corev1.Container{
		Name:            "main",
		Image:           m.image,
		ImagePullPolicy: m.policy,
		Command:         []string{"sleep", "600"},
	}
	var pods bytes.Buffer
	for _, node := range []string{b.name + "-control-plane", b.name + "-worker"} {
		err := json.NewEncoder(&pods).Encode(corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text())},
			Spec: corev1.PodSpec{
				NodeName:                      node,
				TerminationGracePeriodSeconds: new(int64(1)),
				Containers:                    []corev1.Container{container},
			},
		})
		if err != nil {
			return err
		}
	}
	create := b.Command(ctx, "kubectl", "create", "--validate=false", "-f", "-")
	create.Stdin = &pods
	if _, err := shell.Output(create); err != nil {
		return err
	}
	return b.Run(ctx, "kubectl", "wait", "--for=condition=Ready", "pods", "--all", "--timeout=3m")
}
