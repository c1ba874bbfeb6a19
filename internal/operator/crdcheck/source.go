package crdcheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/kustomize"
	"github.com/kreg-dev/kreg/internal/operator/revision"
)

type sourceKind int

const (
	plainFiles sourceKind = iota
	bundleSource
	chartSource
	liveCluster
)

// A reader reads arguments, several at a time.
type reader struct {
	Options
	bundles   sync.Mutex
	stdinUsed atomic.Bool
}

// A source is what an argument holds.
type source struct {
	kind    sourceKind
	objects []kubeyaml.Object
	// crds are those of a packed bundle, which come decoded.
	crds []*definition
	// kustomization is the folder that objects were built from, if it is still there.
	kustomization string
	// unlisted are the CRDs in that folder which it leaves out.
	unlisted []string
	// unbuilt is the folder of a kustomization which would have added a conversion webhook.
	unbuilt string
}

// open reads any argument but a cluster. A path that exists wins over every
// other reading, and a prefix settles the rest.
func (in *reader) open(ctx context.Context, arg string) (source, error) {
	if arg == "-" {
		alreadyUsed := in.stdinUsed.Swap(true)
		if alreadyUsed {
			return source{}, errors.New("standard input can be read only once; save one of the inputs to a file")
		}
		objects, err := kubeyaml.Read(in.Stdin, "standard input")
		return source{objects: objects}, err
	}
	_, statErr := os.Stat(arg)
	if statErr == nil {
		return in.openPath(ctx, arg)
	}
	prefix, rest, hasColon := strings.Cut(arg, ":")
	switch {
	case !hasColon:
	case prefix == "helm":
		return in.renderChart(ctx, rest)
	case prefix == "oci" && strings.HasPrefix(rest, "//"):
		return in.renderChart(ctx, arg)
	case prefix == "bundle":
		return in.openBundle(ctx, rest)
	case prefix == "git" && strings.Contains(rest, ":"):
		name, path, _ := strings.Cut(rest, ":")
		return in.openRevision(ctx, name, path)
	case revision.Repository{}.Knows(ctx, prefix):
		return in.openRevision(ctx, prefix, rest)
	case isImage(arg):
		return in.openBundle(ctx, arg)
	case filepath.VolumeName(arg) == "":
		return source{}, fmt.Errorf("%s is not a path, and %q is not a git revision here; "+
			"if it is a tag or a branch, fetch it; see `kreg crd check --help` for the other sources", arg, prefix)
	}
	if errors.Is(statErr, fs.ErrNotExist) {
		return source{}, fmt.Errorf("%s does not exist; see `kreg crd check --help` for the sources other than paths", arg)
	}
	return source{}, statErr
}

func isImage(arg string) bool {
	_, err := imageref.Home{}.Parse(arg)
	return err == nil && imageref.HasHost(arg)
}

// openPath reads a chart, a bundle, a kustomization or plain files.
func (in *reader) openPath(ctx context.Context, path string) (source, error) {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	}
	switch {
	case has("Chart.yaml"), filepath.Ext(path) == ".tgz":
		return in.renderChart(ctx, path)
	case has("oci-layout"), filepath.Ext(path) == ".tar", strings.HasSuffix(path, ".tar.gz"):
		return in.openBundle(ctx, path)
	case has("manifests") && has("metadata/annotations.yaml"):
		path = filepath.Join(path, "manifests")
	case kustomize.Dir(path) != "":
		return in.openKustomization(ctx, kustomize.Dir(path))
	}
	objects, err := kubeyaml.ReadPath(path)
	return source{objects: objects, unbuilt: webhookKustomization(path)}, err
}

func (in *reader) openBundle(ctx context.Context, name string) (source, error) {
	in.bundles.Lock()
	defer in.bundles.Unlock()
	b, err := in.OpenBundle(ctx, name)
	if err != nil {
		return source{}, err
	}
	return source{kind: bundleSource, crds: b.CRDs}, nil
}
