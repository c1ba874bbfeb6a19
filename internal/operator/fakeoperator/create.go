package fakeoperator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
)

// Destination says where an operator goes.
type Destination struct {
	// Repository names its images. The default is its name, in kreg.
	Repository string
	// Dir, if set, also takes its bundles. With Force, they replace ones that differ.
	Dir   string
	Force bool
}

// Created is the JSON output of `kreg fake-operator create`.
type Created struct {
	Package     string   `json:"package"`
	Group       string   `json:"group"`
	Images      []string `json:"images"`
	Bundles     []string `json:"bundles"`
	Catalog     string   `json:"catalog"`
	Directories []string `json:"directories,omitempty"`
	// NextSteps tells the user how to install the operator and see it work.
	NextSteps string `json:"-"`
}

// Repository returns the name, without a tag, that the operator's images have at a destination.
func (o *Operator) Repository(home imageref.Home, to Destination) (imageref.Ref, error) {
	repository, err := home.ParseUntagged(cmp.Or(to.Repository, home.Host()+"/"+o.name))
	if err != nil || repository.Identifier() != "" {
		const advice = "give an image's name without a tag, such as quay.io/org/operator"
		return imageref.Ref{}, fmt.Errorf("--repository %q: %s", to.Repository, advice)
	}
	return repository, nil
}

// Create writes the bundles to the destination's directory, and then pushes
// everything. So a directory that it may not change leaves the registry as it was.
func (o *Operator) Create(
	ctx context.Context, builder catalogbuild.Builder, base v1.Image, to Destination,
) (Created, error) {
	home := builder.Client.Home()
	repository, err := o.Repository(home, to)
	if err != nil {
		return Created{}, err
	}
	directories, err := o.writeTo(to, home.Format(repository))
	if err != nil {
		return Created{}, err
	}
	pushed, err := o.Push(ctx, builder, base, repository.Repository)
	if err != nil {
		return Created{}, err
	}
	nextSteps, err := o.nextSteps(home, pushed)
	if err != nil {
		return Created{}, err
	}
	created := Created{
		Package:     o.name,
		Group:       Group(o.name),
		Catalog:     home.Format(pushed.Catalog),
		Directories: directories,
		NextSteps:   nextSteps,
	}
	for i := range o.releases {
		created.Images = append(created.Images, home.Format(pushed.Images[i]))
		created.Bundles = append(created.Bundles, home.Format(pushed.Bundles[i]))
	}
	return created, nil
}

func (o *Operator) writeTo(to Destination, repository string) (directories []string, err error) {
	if to.Dir == "" {
		return nil, nil
	}
	bundles, err := o.Bundles(repository)
	if err != nil {
		return nil, err
	}
	return WriteBundles(to.Dir, bundles, to.Force)
}

func (o *Operator) nextSteps(home imageref.Home, pushed Pushed) (string, error) {
	newest := len(o.releases) - 1
	sample, err := o.sample(o.releases[newest]).MarshalJSON()
	if err != nil {
		return "", err
	}
	watched := o.name
	targetFlag := ""
	if targets := o.TargetNamespaces(); len(targets) > 0 {
		watched = targets[0]
		targetFlag = " --target-namespace " + strings.Join(targets, ",")
	}
	bundle := home.Format(pushed.Bundles[newest].WithDigest(""))
	catalog := home.Format(pushed.Catalog.WithDigest(""))
	lines := []string{
		"Install it without OLM:",
		"  kreg bundle convert " + bundle + " --namespace " + o.name + targetFlag + " | kubectl apply --server-side -f -",
		"or with OLM:",
		"  kreg catalog apply " + catalog + " --subscribe " + o.name + targetFlag,
		"Then see which version runs:",
		"  echo '" + strings.TrimSpace(string(sample)) + "' | kubectl apply -n " + watched + " -f -",
		"  kubectl get " + o.crdName() + " -n " + watched,
	}
	return strings.Join(lines, "\n"), nil
}
