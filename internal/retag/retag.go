// Package retag serves an image under another name, with its digest unchanged.
// The image may be the one that CI built from the head of a git branch.
package retag

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/client"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/upstream"
)

// Retagger copies images within and into one kreg.
type Retagger struct {
	Client *client.Client
	// Upstreams is where the images of commits are looked for.
	Upstreams *upstream.Client
	// Locked are the aliases of kreg.lock, which are replayed without git.
	Locked []lockfile.Alias
	// Dir is what a relative git URL is relative to.
	Dir string
	Log *logrus.Logger
}

// Request asks for Source to be served as Target.
type Request struct {
	// Source is an image, or with Git a repository of images.
	Source string
	// Target defaults to Source's repository. With no tag it takes the alias, or
	// else the source's tag.
	Target string
	Git    Git
	// OrTag lets Git.Ref be a plain tag of Source when there is no such branch.
	OrTag bool
}

// Choice is the image that a request comes to.
type Choice struct {
	// Name is the target with its tag, and Original the source with its digest.
	Name     string
	Original imageref.Ref
	// Alias is set if the image was found through a branch.
	Alias *lockfile.Alias
}

// Choose resolves a request, and stores nothing under its target.
func (r *Retagger) Choose(ctx context.Context, req Request) (Choice, error) {
	source, err := r.Client.Home().ParseUntagged(req.Source)
	if err != nil {
		return Choice{}, err
	}
	if req.Target == "" {
		req.Target = imageref.WithoutTag(req.Source)
	}
	if _, err := r.Client.Home().Served(req.Target); err != nil {
		return Choice{}, err
	}
	if req.Git.URL == "" {
		return r.chooseImage(ctx, source, req.Target)
	}
	if source.Identifier() != "" {
		return Choice{}, fmt.Errorf("the branch chooses the tag of %s; write %s, or describe the tags of commits with a template", req.Source, imageref.WithoutTag(req.Source))
	}
	return r.chooseBranch(ctx, source, req)
}

func (r *Retagger) chooseImage(ctx context.Context, source imageref.Ref, target string) (Choice, error) {
	if source.Identifier() == "" {
		source.Tag = "latest"
	}
	if target == imageref.WithoutTag(target) && source.Tag == "" {
		return Choice{}, fmt.Errorf("neither name has a tag; write the target as %s:TAG", target)
	}
	original, err := r.Resolve(ctx, source)
	return Choice{Name: withDefaultTag(target, source.Tag), Original: original}, err
}

// Resolve returns ref with the digest that a pod would get, and
// has it recorded as pulled.
func (r *Retagger) Resolve(ctx context.Context, ref imageref.Ref) (imageref.Ref, error) {
	m, err := artifact.Peek(ctx, artifact.Through(r.Client, ref.Repository, client.Recorded), ref.Identifier())
	if err != nil {
		return ref, fmt.Errorf("cannot get %s: %w; if it is private, run `kreg pull %[1]s`, and if only your engine has it, `kreg load %[1]s`", r.Client.Home().Format(ref), err)
	}
	return ref.WithDigest(m.Digest.String()), nil
}

// Serve stores a choice under its name, and returns the tags that it wrote.
func (r *Retagger) Serve(ctx context.Context, choice Choice) ([]imageref.Ref, error) {
	refs, err := r.Client.Home().Served(choice.Name)
	if err != nil || refs[0] == choice.Original.WithDigest("") {
		return nil, err
	}
	m, err := r.Fetch(ctx, choice)
	if err != nil {
		return nil, err
	}
	if err := artifact.Store(ctx, r.Client, m, nil, refs...); err != nil {
		return nil, fmt.Errorf("copying %s: %w", choice.Original, err)
	}
	return refs, r.Record(ctx, choice)
}

// Record counts an alias as pulled, so that kreg lock pins it.
func (r *Retagger) Record(ctx context.Context, choice Choice) error {
	ref, err := r.Client.Home().Parse(choice.Name)
	if _, _, isUpstream := ref.Upstream(); choice.Alias == nil || !isUpstream {
		return err
	}
	return r.Client.AddPulls(ctx, []api.Pull{{Name: ref.String(), Digest: choice.Original.Digest, Source: api.FromStandIn}})
}

// Fetch returns a choice's image, ready to be stored. For an alias it also
// leaves the note from which Aliases learns where that came from.
func (r *Retagger) Fetch(ctx context.Context, choice Choice) (*artifact.Manifest, error) {
	if choice.Alias == nil {
		return r.Read(ctx, choice.Original)
	}
	// After an import or a pull, only the alias's repository may have the image.
	m, err := artifact.Read(ctx, artifact.Stored(r.Client, choice.Alias.Ref().Repository), choice.Original.Digest)
	if err != nil {
		if m, err = r.Read(ctx, choice.Original); err != nil {
			return nil, err
		}
	}
	return m, r.leaveNote(ctx, m, *choice.Alias)
}

// Read returns the image at a digest with all its platforms, or with those that
// kreg holds if the rest cannot be had.
func (r *Retagger) Read(ctx context.Context, ref imageref.Ref) (*artifact.Manifest, error) {
	stored, storedErr := artifact.Read(ctx, artifact.Stored(r.Client, ref.Repository), ref.Digest)
	if storedErr == nil && len(stored.Absent) == 0 {
		return stored, nil
	}
	m, err := r.readUpstream(ctx, ref)
	if err != nil && storedErr == nil {
		if absent := stored.AbsentPlatforms(); len(absent) > 0 {
			r.Log.Warnf("%s is copied without %s: %v", ref, strings.Join(absent, ", "), err)
		}
		return stored, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot get all of %s: %w; run `kreg pull %[1]s` first", ref, err)
	}
	return m, nil
}

// readUpstream tries the user's own connection, which has their logins, and then
// kreg's, which may reach what the host cannot.
func (r *Retagger) readUpstream(ctx context.Context, ref imageref.Ref) (*artifact.Manifest, error) {
	host, path, ok := ref.Upstream()
	if !ok {
		return nil, errors.New("kreg holds no more of it")
	}
	if status, err := r.Client.Status(ctx); err != nil {
		return nil, err
	} else if status.Offline {
		return nil, errors.New("kreg is offline")
	}
	m, err := artifact.Read(ctx, artifact.Upstream(r.Upstreams.Repository(host, path)), ref.Digest)
	if err != nil {
		if m, err := artifact.Read(ctx, artifact.Through(r.Client, ref.Repository), ref.Digest); err == nil {
			return m, nil
		}
	}
	return m, err
}

func withDefaultTag(name, tag string) string {
	if name == imageref.WithoutTag(name) {
		return name + ":" + tag
	}
	return name
}
