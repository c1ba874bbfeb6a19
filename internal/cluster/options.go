package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"time"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"

	"github.com/kreg-dev/kreg/containerd"
	"github.com/kreg-dev/kreg/kindcfg"
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// CreateOptions mean what the flags of `kind create cluster` do.
type CreateOptions struct {
	Name string
	// Config is nil for kind's default.
	Config *kindcfg.Config
	// Image, if set, is the image of every node.
	Image      string
	Kubeconfig string
	Wait       time.Duration
	// Retain keeps the nodes of a cluster that failed or was interrupted.
	Retain bool
	// Archive is an export that the workspace imports while the cluster boots, or "-" for standard input.
	Archive string
	// NodeImage, if set, gets an image that kind will run into the engine, and
	// returns the name that it has there. It is asked for each node image, and for
	// the load balancer of several control planes.
	NodeImage func(ctx context.Context, cluster, image string) (string, error)
}

// Name returns the name that kind would give a cluster.
func Name(flag, configured string) string {
	return cmp.Or(flag, os.Getenv("KIND_CLUSTER_NAME"), configured, kindcluster.DefaultName)
}

// ClusterName returns the name that the cluster of valid options gets.
func (o CreateOptions) ClusterName() string {
	config, _, err := o.kindConfig()
	if err != nil {
		return ""
	}
	return config.Name
}

// Validate finds what is wrong with the options before anything is started.
func (o CreateOptions) Validate() error {
	config, _, err := o.kindConfig()
	if err != nil {
		return err
	}
	return checkName(config.Name)
}

// kindConfig returns the config with its name, nodes and images spelled out.
func (o CreateOptions) kindConfig() (*v1alpha4.Cluster, containerd.Legacy, error) {
	source, err := o.configOrDefault()
	if err != nil {
		return nil, containerd.Legacy{}, err
	}
	config, err := source.Cluster()
	if err != nil {
		return nil, containerd.Legacy{}, err
	}
	v1alpha4.SetDefaultsCluster(config)
	config.Name = Name(o.Name, config.Name)
	for i := range config.Nodes {
		config.Nodes[i].Image = cmp.Or(o.Image, config.Nodes[i].Image)
	}
	return config, source.Legacy(), nil
}

func (o CreateOptions) configOrDefault() (*kindcfg.Config, error) {
	if o.Config != nil {
		return o.Config, nil
	}
	return kindcfg.Parse(nil)
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a cluster name: use lower-case letters, digits, dots and dashes", name)
	}
	return nil
}
