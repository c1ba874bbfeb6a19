package kregtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/workspace"
	"github.com/kreg-dev/kreg/kindcfg"
)

const readyTimeout = 5 * time.Minute

// ClusterOptions configure a [Cluster]. The zero value is one node of kind's
// default image, with an empty registry of its own.
type ClusterOptions struct {
	// Config is a kind config to start from. Its name is not used.
	Config []byte
	// Workers is the number of worker nodes to add.
	Workers int
	// Image is the node image. The default is $KREG_NODE_IMAGE, or the config's.
	Image string
	// Port chooses the registry that `kreg up` runs on that port, with its cache.
	// The cluster gets the pins and settings of the project that the test is in.
	// The registry is started if it is down, and left running.
	Port int
	// Upstreams are as in [RegistryOptions], for a registry of the cluster's own.
	// The URLs must work from a container.
	Upstreams map[string]string
	// Log receives progress, as t.Output() would. The default is none.
	Log io.Writer
}

// Cluster is a kind cluster whose nodes pull through a registry. It needs Docker
// or podman. The registry's container runs a kreg that the Go toolchain builds,
// from the version of this module that the test was built with.
type Cluster struct {
	Name string
	// Kubeconfig is the path of a file whose only context is the cluster.
	Kubeconfig string
	// Registry is localhost:PORT. What is pushed there, pods can run by that name.
	Registry string

	cleanups []func() error
}

// NewCluster makes a cluster that is deleted when the test ends.
func NewCluster(t testing.TB, options ClusterOptions) *Cluster {
	t.Helper()
	c, err := StartCluster(t.Context(), options)
	if err != nil {
		t.Fatalf("kregtest: %v", err)
	}
	closeAfter(t, c)
	return c
}

// StartCluster makes a cluster that the caller closes. It returns when pods can
// be created in the default namespace.
func StartCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{Name: "kregtest-" + strings.ToLower(rand.Text()[:8])}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close deletes the cluster, and the registry if it is the cluster's own.
func (c *Cluster) Close() error {
	var errs []error
	for _, cleanup := range slices.Backward(c.cleanups) {
		errs = append(errs, cleanup())
	}
	c.cleanups = nil
	return errors.Join(errs...)
}

// onClose adds a step to Close, which takes them in reverse and outlives ctx.
func (c *Cluster) onClose(ctx context.Context, step func(context.Context) error) {
	c.cleanups = append(c.cleanups, func() error { return step(context.WithoutCancel(ctx)) })
}

func (c *Cluster) start(ctx context.Context, options ClusterOptions) error {
	config, err := kindConfig(options)
	if err != nil {
		return fmt.Errorf("the kind config: %w", err)
	}
	dir, err := os.MkdirTemp("", "kregtest-")
	if err != nil {
		return err
	}
	c.onClose(ctx, func(context.Context) error { return os.RemoveAll(dir) })
	ws, err := c.openWorkspace(ctx, dir, options)
	if err != nil {
		return err
	}

	c.Kubeconfig = filepath.Join(dir, "kubeconfig")
	made, err := ws.CreateCluster(ctx, cluster.CreateOptions{
		Name:       c.Name,
		Config:     config,
		Image:      cmp.Or(options.Image, os.Getenv("KREG_NODE_IMAGE")),
		Kubeconfig: c.Kubeconfig,
		Wait:       readyTimeout,
	})
	if err != nil {
		return err
	}
	c.Registry = made.Registry
	c.onClose(ctx, func(ctx context.Context) error {
		_, err := ws.DeleteCluster(ctx, c.Name, c.Kubeconfig)
		return err
	})
	return awaitServiceAccount(ctx, ws, c.Name)
}

func kindConfig(options ClusterOptions) (*kindcfg.Config, error) {
	config, err := kindcfg.Parse(options.Config)
	if err != nil {
		return nil, err
	}
	if options.Workers == 0 {
		return config, nil
	}
	if err := config.SetWorkers(options.Workers); err != nil {
		return nil, err
	}
	return config, nil
}

// awaitServiceAccount waits for the account without which the API server refuses
// a pod. It appears some seconds after the nodes.
func awaitServiceAccount(ctx context.Context, ws *workspace.Workspace, name string) error {
	deadline := time.Now().Add(readyTimeout)
	for {
		_, err := ws.Kubectl(ctx, name, "get", "serviceaccount/default")
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(250 * time.Millisecond)
	}
}
