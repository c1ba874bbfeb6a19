package deploy

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/selector"
)

func (f Fetcher) resolve(ctx context.Context, s plan.Source) (string, error) {
	if s.Helm != nil && s.VersionsFrom == "" && !strings.Contains(s.Helm.Chart, plan.Placeholder) {
		// Helm knows the user's repositories and logins, and can choose by range.
		return selector.Resolve(s.Version, func(r selector.Range) (string, error) {
			flags := append(remoteFlags(s.Helm), "--version="+r.String())
			metadata, err := f.showChart(ctx, cmp.Or(s.Helm.Repo, s.Helm.Chart), s.Helm.Chart, flags...)
			return metadata.Version, err
		})
	}
	versions := sync.OnceValues(func() ([]string, error) { return f.versions(ctx, s) })
	return selector.Resolve(s.Version, func(r selector.Range) (string, error) {
		all, err := versions()
		if err != nil {
			return "", err
		}
		return r.Newest(all)
	})
}

// versions lists the values that the placeholder in a source can take.
func (f Fetcher) versions(ctx context.Context, s plan.Source) ([]string, error) {
	if s.VersionsFrom != "" {
		return f.gitVersions(ctx, f.locate(s.VersionsFrom))
	}
	_, location := s.Method()
	if local := f.Plan.LocalVersions(location); len(local) > 0 {
		return local, nil
	}
	if f.Plan.IsLocal(location) {
		return nil, errors.New("no file matches it")
	}

	colon := strings.LastIndex(location, ":")
	isImage := s.Bundle != nil || s.OLM != nil
	hasTag := colon > strings.LastIndex(location, "/")
	if isImage && hasTag {
		tags, err := f.Store.Tags(ctx, location[:colon])
		if err != nil {
			return nil, err
		}
		return between(tags, location[colon+1:]), nil
	}

	const advice = "name a git repository under versionsFrom to use its tags"
	if strings.Contains(location, "://") {
		return nil, errors.New("there is no list of its versions: " + advice)
	}
	return nil, errors.New("no file matches it; if it is no path, " + advice)
}

// between returns what each of names has where pattern has the placeholder.
func between(names []string, pattern string) []string {
	prefix, suffix, _ := strings.Cut(pattern, plan.Placeholder)
	var values []string
	for _, name := range names {
		rest, hasPrefix := strings.CutPrefix(name, prefix)
		if value, hasSuffix := strings.CutSuffix(rest, suffix); hasPrefix && hasSuffix {
			values = append(values, value)
		}
	}
	return values
}

func (f Fetcher) gitVersions(ctx context.Context, repository string) ([]string, error) {
	out, err := f.Gateway.Output(ctx, repository, "git", "ls-remote", "--tags", "--refs", "--", repository)
	if err != nil {
		return nil, err
	}
	var versions []string
	for line := range strings.Lines(string(out)) {
		if _, tag, ok := strings.Cut(strings.TrimSpace(line), "refs/tags/"); ok {
			versions = append(versions, strings.TrimPrefix(tag, "v"))
		}
	}
	return versions, nil
}
