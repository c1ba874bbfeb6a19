package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/retag"
)

func retagCommand() *cli.Command {
	return &cli.Command{
		Name:      "retag",
		Usage:     "serve an image, or that of a git branch's head, under another name",
		ArgsUsage: "SOURCE [TARGET]",
		Description: "The digest and all platforms are kept. With --git, SOURCE is a repository whose images are tagged by commit:\n" +
			"kreg retag ghcr.io/kcp-dev/kcp --git https://github.com/kcp-dev/kcp --branch release-0.30\n" +
			"serves the newest of them as ghcr.io/kcp-dev/kcp:v0.30.999.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "git", Usage: "the `URL` of the git repository"},
			&cli.StringFlag{Name: "branch", Usage: "the `BRANCH` whose head to take"},
			&cli.StringFlag{Name: "ref", Usage: "like --branch, but a `REF` that is no branch is a plain tag of SOURCE"},
			&cli.StringFlag{Name: "release", Usage: "the `MAJOR.MINOR` that the branch leads to", DefaultText: "from its name"},
			&cli.StringFlag{Name: "commit-tag", Usage: "a `TEMPLATE` of a commit's tag, such as sha-{commit:7}", DefaultText: "detected"},
			&cli.StringFlag{Name: "alias", Usage: "a `TEMPLATE` of the tag to serve", DefaultText: retag.DefaultAlias},
			&cli.IntFlag{Name: "depth", Usage: "try up to `N` commits, newest first", DefaultText: fmt.Sprint(retag.DefaultDepth)},
			outputFlag("text", "json", "tag"),
		},
		Action: action(arity{1, 2}, runRetag),
	}
}

// retagReport is the JSON output of retag.
type retagReport struct {
	Name   string `json:"name"`
	Tag    string `json:"tag"`
	Digest string `json:"digest"`
	Source string `json:"source"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

func runRetag(ctx context.Context, inv *invocation) error {
	request, err := inv.retagRequest()
	if err != nil {
		return err
	}
	r, err := inv.retagger(ctx)
	if err != nil {
		return err
	}
	request.Git.URL = relativeTo(r.Dir, request.Git.URL)
	choice, err := r.Choose(ctx, request)
	if err != nil {
		return err
	}
	moved, err := r.Serve(ctx, choice)
	if err != nil {
		return err
	}
	if err := inv.forgetTags(ctx, r.Client, moved...); err != nil {
		return err
	}
	home := r.Client.Home()
	target, err := home.Parse(choice.Name)
	if err != nil {
		return err
	}
	report := retagReport{Name: home.Format(target), Tag: target.Tag, Digest: choice.Original.Digest, Source: home.Format(choice.Original)}
	if choice.Alias != nil {
		report.Branch, report.Commit = choice.Alias.Branch, choice.Alias.Commit
	}
	return printResult(inv, report, func(w io.Writer) {
		if inv.flags.String("output") == "tag" {
			fmt.Fprintln(w, report.Tag)
		} else {
			fmt.Fprintf(w, "%s@%s\n", report.Name, report.Digest)
		}
	})
}

func (inv *invocation) retagRequest() (retag.Request, error) {
	f := inv.flags
	request := retag.Request{Source: inv.args[0], Target: f.Args().Get(1), OrTag: f.IsSet("ref"), Git: retag.Git{
		URL: f.String("git"), Ref: cmp.Or(f.String("branch"), f.String("ref")),
		Release: f.String("release"), CommitTag: f.String("commit-tag"), Alias: f.String("alias"), Depth: f.Int("depth"),
	}}
	switch git := request.Git; {
	case f.IsSet("branch") && f.IsSet("ref"):
		return request, usageErrorf("--branch and --ref say the same thing; give one")
	case git == retag.Git{} && request.Target == "":
		return request, usageErrorf("give a TARGET to copy %s to, or --git URL --branch BRANCH", request.Source)
	case git != retag.Git{} && (git.URL == "" || git.Ref == ""):
		return request, usageErrorf("following a branch needs both --git URL and --branch BRANCH")
	case f.IsSet("depth") && git.Depth < 1:
		return request, usageErrorf("--depth %d tries no commit; use 1 for the head alone", git.Depth)
	}
	return request, nil
}

// retagger starts the registry if it is down. Like a pod's, the names that it
// resolves follow the project's pins.
func (inv *invocation) retagger(ctx context.Context) (*retag.Retagger, error) {
	p, err := inv.project()
	if err != nil {
		return nil, err
	}
	lock, err := inv.lockFile()
	if err != nil {
		return nil, err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return nil, err
	}
	if len(lock.Refs()) > 0 {
		if err := inv.handPins(ctx, c); err != nil {
			return nil, err
		}
	}
	upstreams, err := inv.upstreams(ctx, c)
	return &retag.Retagger{Client: c, Upstreams: upstreams, Locked: lock.Aliases, Dir: p.Dir, Log: inv.log}, err
}

// relativeTo rewrites a relative path on disk so that it holds from dir, as paths
// in kreg.lock must. It returns anything else as it is.
func relativeTo(dir, name string) string {
	if _, err := os.Stat(name); err != nil || filepath.IsAbs(name) {
		return name
	}
	absolute, absErr := filepath.Abs(name)
	relative, relErr := filepath.Rel(dir, absolute)
	if absErr != nil || relErr != nil {
		return name
	}
	return filepath.ToSlash(relative)
}
