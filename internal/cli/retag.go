package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/fixture/retag"
)

func retagCommand() *cli.Command {
	return &cli.Command{
		Name:      "retag",
		Usage:     "serve an image, or that of a git branch's head, under another name",
		ArgsUsage: "SOURCE [TARGET]",
		Description: "The digest and all platforms are kept. " +
			"With --git, SOURCE is a repository whose images are tagged by commit:\n" +
			"kreg retag ghcr.io/kcp-dev/kcp --git https://github.com/kcp-dev/kcp --branch release-0.30\n" +
			"serves the newest of them as ghcr.io/kcp-dev/kcp:v0.30.999.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "git", Usage: "the `URL` of the git repository"},
			&cli.StringFlag{Name: "branch", Usage: "the `BRANCH` whose head to take"},
			&cli.StringFlag{Name: "ref", Usage: "like --branch, but a `REF` that is no branch is a plain tag of SOURCE"},
			&cli.StringFlag{
				Name:        "release",
				Usage:       "the `MAJOR.MINOR` that the branch leads to",
				DefaultText: "from its name",
			},
			&cli.StringFlag{
				Name:        "commit-tag",
				Usage:       "a `TEMPLATE` of a commit's tag, such as sha-{commit:7}",
				DefaultText: "detected",
			},
			&cli.StringFlag{Name: "alias", Usage: "a `TEMPLATE` of the tag to serve", DefaultText: retag.DefaultAlias},
			&cli.IntFlag{
				Name:        "depth",
				Usage:       "try up to `N` commits, newest first",
				DefaultText: fmt.Sprint(retag.DefaultDepth),
			},
			outputFlag("text", "json", "tag"),
		},
		Action: action(arity{1, 2}, runRetag),
	}
}

func runRetag(ctx context.Context, inv *invocation) error {
	request, err := parseRetag(inv.flags)
	if err != nil {
		return err
	}
	result, err := inv.ws.Retag(ctx, request)
	if err != nil {
		return err
	}
	return printResult(inv, result, func(w io.Writer) {
		if inv.flags.String("output") == "tag" {
			fmt.Fprintln(w, result.Tag)
		} else {
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	})
}

func parseRetag(flags *cli.Context) (retag.Request, error) {
	git := retag.Git{
		URL:       flags.String("git"),
		Ref:       cmp.Or(flags.String("branch"), flags.String("ref")),
		Release:   flags.String("release"),
		CommitTag: flags.String("commit-tag"),
		Alias:     flags.String("alias"),
		Depth:     flags.Int("depth"),
	}
	request := retag.Request{Source: flags.Args().Get(0), Target: flags.Args().Get(1), Git: git, OrTag: flags.IsSet("ref")}
	followsBranch := git != retag.Git{}
	switch {
	case flags.IsSet("branch") && flags.IsSet("ref"):
		return request, usageErrorf("--branch and --ref say the same thing; give one")
	case !followsBranch && request.Target == "":
		return request, usageErrorf("give a TARGET to copy %s to, or --git URL --branch BRANCH", request.Source)
	case followsBranch && (git.URL == "" || git.Ref == ""):
		return request, usageErrorf("following a branch needs both --git URL and --branch BRANCH")
	case flags.IsSet("depth") && git.Depth < 1:
		return request, usageErrorf("--depth %d tries no commit; use 1 for the head alone", git.Depth)
	}
	return request, nil
}
