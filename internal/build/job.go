package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/project"
)

// job brings one image up to date.
type job struct {
	*run
	image        *project.Image
	source       source
	dependencies []*job
	force        bool

	// name is image.Name, unless the source finds its tag.
	name   string
	refs   []imageref.Ref
	inputs inputs
	// original is set, to a name with a digest, by a source that copies. A copy
	// keeps that digest, so it carries no record of inputs.
	original imageref.Ref
	// cleanups run once the image is stored.
	cleanups []func() error

	done   chan struct{}
	result Result
	err    error
}

func (j *job) start(ctx context.Context) error {
	var pending []string
	for _, dependency := range j.dependencies {
		<-dependency.done
		if dependency.err != nil {
			return fmt.Errorf("skipped, because it needs %s", dependency.image.Name)
		}
		if j.DryRun && dependency.result.Digest == "" {
			pending = append(pending, dependency.image.Name+" would be built")
		}
	}
	j.name = j.image.Name
	if len(pending) == 0 {
		if err := j.collectInputs(ctx); err != nil {
			return err
		}
	}
	var err error
	if j.refs, err = j.Client.Home().Served(j.name); err != nil {
		return err
	}
	j.result = Result{Name: j.Client.Home().Format(j.refs[0]), Action: Build, Reasons: slices.Compact(pending)}
	if len(pending) > 0 {
		if j.image.Kind() == project.KindFrom {
			j.result.Action = Copy
		}
		j.announce()
		return nil
	}
	ready, err := j.decide(ctx)
	if err != nil {
		return err
	}
	j.announce()
	if j.DryRun || j.result.Action == None {
		return nil
	}
	return j.produce(ctx, ready)
}

// produce stores ready, or if that is nil what the source makes.
func (j *job) produce(ctx context.Context, ready *artifact.Manifest) (err error) {
	j.slots <- struct{}{}
	defer func() {
		for _, cleanup := range j.cleanups {
			err = errors.Join(err, cleanup())
		}
		<-j.slots
	}()
	m := ready
	if m == nil {
		if m, err = j.source.build(ctx); err != nil {
			return err
		}
	}
	if j.result.Action == Build {
		if m, err = m.Annotate(j.inputs.annotations()); err != nil {
			return err
		}
	}
	if source, ok := j.source.(companions); ok {
		if err := source.storeCompanions(ctx); err != nil {
			return err
		}
	}
	if err := artifact.Store(ctx, j.Client, m, nil, j.refs...); err != nil {
		return err
	}
	j.result.Digest, j.result.Moved = m.Digest.String(), j.refs
	return nil
}

func (j *job) announce() {
	verb := map[Action]string{Build: "building", Copy: "copying", Fetch: "fetching"}[j.result.Action]
	if j.DryRun {
		verb = "would " + string(j.result.Action)
	}
	if j.result.Action == None {
		j.Log.Infof("%s is up to date", j.name)
	} else {
		j.Log.Infof("%s %s: %s", verb, j.name, strings.Join(j.result.Reasons, "; "))
	}
}
