package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/kindcfg"
)

// upgradeClusters makes a wired kind cluster for each path of an upgrade test.
type upgradeClusters struct {
	inv     *invocation
	options cluster.CreateOptions
	config  []byte
}

func (inv *invocation) upgradeClusters(p *plan.Plan) (c *upgradeClusters, err error) {
	c = &upgradeClusters{inv: inv, options: cluster.CreateOptions{
		Name:  inv.flags.String("cluster-prefix"),
		Image: cmp.Or(inv.flags.String("node-image"), p.Cluster.Image, os.Getenv("KREG_NODE_IMAGE")),
		Wait:  p.Timeout, // so that a set-up command finds a node that is ready
	}}
	if p.Cluster.Config != "" {
		if c.config, err = os.ReadFile(p.Path(p.Cluster.Config)); err != nil {
			return nil, err
		}
	}
	if _, err := kindcfg.Parse(c.config); err != nil {
		return nil, fmt.Errorf("the kind config %s: %w", p.Path(p.Cluster.Config), err)
	}
	options, err := c.next("")
	if err == nil {
		err = options.Validate()
	}
	if err != nil {
		return nil, usageErrorf("--cluster-prefix: %w", err)
	}
	return c, nil
}

// next names a cluster at random, so that tests can run side by side. It parses
// the config afresh, since making a cluster changes it.
func (c *upgradeClusters) next(kubeconfig string) (options cluster.CreateOptions, err error) {
	options = c.options
	options.Name += "-" + strings.ToLower(rand.Text()[:6])
	options.Kubeconfig = kubeconfig
	options.Config, err = kindcfg.Parse(c.config)
	return options, err
}

func (c *upgradeClusters) Create(ctx context.Context, kubeconfig string) (string, error) {
	options, err := c.next(kubeconfig)
	if err != nil {
		return "", err
	}
	made, err := c.inv.ws.CreateCluster(ctx, options)
	if err != nil {
		return "", err
	}
	if !made.Created {
		return "", fmt.Errorf("the cluster %s already exists; run the test again", options.Name)
	}
	return options.Name, nil
}

func (c *upgradeClusters) Delete(ctx context.Context, name, kubeconfig string) error {
	_, err := c.inv.ws.DeleteCluster(ctx, name, kubeconfig)
	return err
}
