package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/hermetic/podimages"
	"github.com/kreg-dev/kreg/internal/hermetic/pull"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/project"
)

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "fetch the images of kreg.lock, or named ones, into the cache",
		ArgsUsage: "[NAME...]",
		Description: "Takes whole images, with your Docker logins, even while the registry is offline. A pinned\n" +
			"image that is stored needs no network. What it fetches counts as pulled for `kreg lock`.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "manifests", TakesFile: true, Usage: "pull what the Kubernetes objects in `PATH` use: a file, a directory or -"},
			platformFlag("the engine's"),
			outputFlag(),
		},
		Action: action(atLeast(0), runPull),
	}
}

func runPull(ctx context.Context, inv *invocation) error {
	platforms, chosen, err := inv.chosenPlatforms()
	if err != nil {
		return err
	}
	p, err := inv.project()
	if err != nil {
		return err
	}
	requests, err := pullRequests(inv, p)
	if err != nil {
		return err
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	if err := inv.handPins(ctx, c); err != nil {
		return err
	}
	puller, err := inv.puller(ctx, c)
	if err != nil {
		return err
	}
	if puller.Platforms = platforms; !chosen {
		puller.Platforms = inv.enginePlatform(ctx)
	}
	puller.Progress = inv.progress()
	results, failure := puller.Requested(ctx, requests, p.DeclaresStandIn)
	puller.Progress.Close()

	var record []api.Pull
	var moved []imageref.Ref
	for _, result := range results {
		record, moved = append(record, result.Record()), append(moved, result.Moved...)
	}
	if len(record) > 0 && ctx.Err() == nil {
		failure = errors.Join(failure, c.AddPulls(ctx, record), inv.forgetTags(ctx, c, moved...))
	}
	return errors.Join(failure, printResult(inv, results, func(w io.Writer) {
		for _, result := range results {
			fmt.Fprintf(w, "%s@%s\n", result.Name, result.Digest)
		}
	}))
}

// pullRequests reads the arguments, the manifests or else kreg.lock.
func pullRequests(inv *invocation, p *project.Project) ([]pull.Request, error) {
	c, err := inv.client()
	if err != nil {
		return nil, err
	}
	lock, err := inv.lockFile()
	if err != nil {
		return nil, err
	}
	var requests []pull.Request
	for _, name := range inv.args {
		ref, err := c.Home().Parse(name)
		if err != nil {
			return nil, usageErrorf("%w", err)
		}
		requests = append(requests, pull.Request{Ref: ref})
	}
	found, err := manifestImages(inv)
	if err != nil {
		return nil, err
	}
	for _, image := range found {
		ref, err := c.Home().Parse(image.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; if this is a template, render it first", image.Position, err)
		}
		requests = append(requests, pull.Request{Ref: ref, FoundAt: image.Position, Guessed: image.Guessed})
	}
	if len(inv.args) > 0 || inv.flags.IsSet("manifests") {
		return requests, nil
	}
	if _, err := os.Stat(p.LockPath()); err != nil {
		return nil, errors.New("there is no kreg.lock to pull: name images or --manifests, or run your tests and then `kreg lock`")
	}
	if len(lock.Refs()) == 0 {
		inv.log.Warnf("%s pins nothing; run your tests and then `kreg lock`", p.LockPath())
	}
	for _, ref := range lock.Refs() {
		requests = append(requests, pull.Request{Ref: ref})
	}
	return requests, nil
}

func manifestImages(inv *invocation) ([]podimages.Found, error) {
	var all []kubeyaml.Object
	for _, path := range inv.flags.StringSlice("manifests") {
		var objects []kubeyaml.Object
		var err error
		if path == "-" {
			path = "standard input"
			objects, err = kubeyaml.Read(inv.streams.In, path)
		} else {
			objects, err = kubeyaml.ReadPath(path)
		}
		if err != nil {
			return nil, err
		}
		// The usual cause is a failed command before the pipe.
		if len(objects) == 0 {
			return nil, fmt.Errorf("--manifests: %s holds no Kubernetes object", path)
		}
		all = append(all, objects...)
	}
	found := podimages.Find(all)
	if len(all) > 0 && len(found) == 0 {
		inv.log.Warn("the manifests name no image")
	}
	return found, nil
}
