package retag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kreg-dev/kreg/internal/artifact"
	"github.com/kreg-dev/kreg/internal/imageref"
	"github.com/kreg-dev/kreg/internal/lockfile"
	"github.com/kreg-dev/kreg/internal/project"
)

// Git selects the image that was built from the head of a branch.
type Git = project.Git

// Limits on how many commits are tried.
const (
	DefaultDepth = 20
	maxDepth     = 1000
)

func (r *Retagger) chooseBranch(ctx context.Context, source imageref.Ref, req Request) (Choice, error) {
	asTag := func() (Choice, error) {
		tagged, err := r.Client.Home().Parse(req.Source + ":" + req.Git.Ref)
		if err != nil {
			return Choice{}, err
		}
		return r.chooseImage(ctx, tagged, req.Target)
	}
	if req.OrTag && regexp.MustCompile(`^v?\d+\.\d+\.\d+([-.][\w.-]+)?$`).MatchString(req.Git.Ref) {
		return asTag()
	}
	status, err := r.Client.Status(ctx)
	if err != nil {
		return Choice{}, err
	}
	known := r.Locked
	if status.Offline {
		served, err := Aliases(ctx, r.Client)
		if err != nil {
			return Choice{}, err
		}
		known = slices.Concat(known, served)
	}
	if choice, ok := r.replay(known, source, req); ok {
		r.Log.Infof("%s stays at commit %.12s of %s; `kreg lock --update` moves it", choice.Name, choice.Alias.Commit, req.Git.Ref)
		return choice, nil
	}

	if status.Offline {
		// Asking for a tag that is not stored would record a branch as a refused image.
		if req.OrTag {
			if _, err := artifact.Peek(ctx, artifact.Stored(r.Client, source.Repository), req.Git.Ref); err == nil {
				return asTag()
			}
		}
		return Choice{}, fmt.Errorf("kreg is offline, and has no image for %s; check that name, or run this and `kreg lock` while online", req.Git.Ref)
	}
	choice, err := r.resolve(ctx, source, req)
	if req.OrTag && errors.Is(err, errBranch) {
		choice, tagErr := asTag()
		if tagErr == nil {
			return choice, nil
		}
		err = fmt.Errorf("%w; nor is it a tag: %w", err, tagErr)
	}
	return choice, err
}

// replay finds the alias that answered the same request before.
func (r *Retagger) replay(known []lockfile.Alias, source imageref.Ref, req Request) (Choice, bool) {
	for _, alias := range known {
		if alias.Git != withoutLogin(req.Git.URL) || alias.Branch != req.Git.Ref || alias.CommitTag != req.Git.CommitTag || alias.SourceRef().Repository != source.Repository {
			continue
		}
		name, err := req.nameFor(alias.Commit)
		if ref, parseErr := r.Client.Home().Parse(name); err == nil && parseErr == nil && ref == alias.Ref().WithDigest("") {
			return Choice{Name: name, Original: alias.SourceRef(), Alias: &alias}, true
		}
	}
	return Choice{}, false
}

// resolve asks git for the branch's head and the registry for its image.
func (r *Retagger) resolve(ctx context.Context, source imageref.Ref, req Request) (Choice, error) {
	depth := cmp.Or(req.Git.Depth, DefaultDepth)
	if depth < 1 || depth > maxDepth {
		return Choice{}, fmt.Errorf("a depth of %d commits is not between 1 and %d", depth, maxDepth)
	}
	remote := gitRemote{url: req.Git.URL, branch: req.Git.Ref, dir: r.Dir}
	head, err := remote.head(ctx)
	if err != nil {
		return Choice{}, err
	}
	if _, err := req.nameFor(head); err != nil {
		return Choice{}, err
	}
	found, err := search{r.tagsOf(source), req.Git, remote}.newest(ctx, head, depth)
	if err != nil {
		return Choice{}, fmt.Errorf("%s: %w", r.Client.Home().Format(source), err)
	}
	if found.behind > 0 {
		r.Log.Warnf("the head of %s, %.12s, has no image yet; taking %.12s, %d behind it", req.Git.Ref, head, found.commit, found.behind)
	} else {
		r.Log.Infof("%s is at %.12s, whose image is tagged %s", req.Git.Ref, found.commit, found.tag)
	}
	name, err := req.nameFor(found.commit)
	if err != nil {
		return Choice{}, err
	}
	target, err := r.Client.Home().Parse(name)
	source.Tag = found.tag
	return Choice{Name: name, Original: source.WithDigest(found.digest), Alias: &lockfile.Alias{
		Name: r.Client.Home().Format(target), Source: r.Client.Home().Format(source), Digest: found.digest,
		Git: withoutLogin(req.Git.URL), Branch: req.Git.Ref, Commit: found.commit,
		Release: req.Git.Release, CommitTag: req.Git.CommitTag, Alias: req.Git.Alias, Depth: req.Git.Depth,
	}}, err
}

// Update resolves a locked alias's branch again, and serves what it finds. The
// name changes only if its template holds the commit. It works while kreg is
// offline, since the user asked for it.
func (r *Retagger) Update(ctx context.Context, old lockfile.Alias) (lockfile.Alias, error) {
	req := Request{
		Target: imageref.WithoutTag(old.Name),
		Git:    Git{URL: old.Git, Ref: old.Branch, Release: old.Release, CommitTag: old.CommitTag, Alias: old.Alias, Depth: old.Depth},
	}
	if name, err := req.nameFor(old.Commit); err != nil || name != old.Name {
		req.Target = old.Name
	}
	choice, err := r.resolve(ctx, imageref.Ref{Repository: old.SourceRef().Repository}, req)
	if err != nil {
		return old, err
	}
	host, path, _ := choice.Original.Upstream()
	m, err := artifact.Read(ctx, artifact.Upstream(r.Upstreams.Repository(host, path)), choice.Original.Digest)
	if err != nil {
		return old, fmt.Errorf("cannot get %s: %w", choice.Original, err)
	}
	if err := r.leaveNote(ctx, m, *choice.Alias); err != nil {
		return old, err
	}
	return *choice.Alias, artifact.Store(ctx, r.Client, m, nil, choice.Alias.Ref().WithDigest(""))
}
