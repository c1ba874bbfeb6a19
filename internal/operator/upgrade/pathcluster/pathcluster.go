// Package pathcluster describes the kind cluster that each path of an upgrade test gets.
package pathcluster

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/kreg-dev/kreg/internal/cluster"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/kindcfg"
)

// Options are what the command line adds to a plan's cluster.
type Options struct {
	// Prefix starts the name of each cluster.
	Prefix string
	// Image outranks the plan's node image, and DefaultImage applies if that names none.
	Image, DefaultImage string
}

// Template gives the options of one cluster after another.
type Template struct {
	options cluster.CreateOptions
	config  []byte
}

// New reads and checks the plan's kind config.
func New(p *plan.Plan, opts Options) (*Template, error) {
	t := &Template{options: cluster.CreateOptions{
		Name:  opts.Prefix,
		Image: cmp.Or(opts.Image, p.Cluster.Image, opts.DefaultImage),
		Wait:  p.Timeout, // so that a set-up command finds a node that is ready
	}}
	if p.Cluster.Config == "" {
		return t, nil
	}
	path := p.Path(p.Cluster.Config)
	config, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if _, err := kindcfg.Parse(config); err != nil {
		return nil, fmt.Errorf("the kind config %s: %w", path, err)
	}
	t.config = config
	return t, nil
}

// CheckPrefix reports whether kind can take the names that the prefix gives.
func (t *Template) CheckPrefix() error {
	options, err := t.Next("")
	if err != nil {
		return err
	}
	return options.Validate()
}

// Next names a cluster at random, so that tests can run side by side. It parses
// the config each time, since making a cluster changes it.
func (t *Template) Next(kubeconfig string) (cluster.CreateOptions, error) {
	config, err := kindcfg.Parse(t.config)
	if err != nil {
		return cluster.CreateOptions{}, err
	}
	options := t.options
	options.Name += "-" + strings.ToLower(rand.Text()[:6])
	options.Kubeconfig = kubeconfig
	options.Config = config
	return options, nil
}
