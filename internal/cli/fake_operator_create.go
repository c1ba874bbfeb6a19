package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/host/selfimage"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/operator/catalogbuild"
	"github.com/kreg-dev/kreg/internal/operator/fakeoperator"
)

func fakeOperatorCreateCommand() *cli.Command {
	return &cli.Command{
		Name:  "create",
		Usage: "store an operator's images, bundles and catalog, made from nothing",
		Description: "The operator owns the kind Widget, and writes its version into each Widget's status.operatorVersion.\n" +
			"Flags that take a list take commas, or can be repeated.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Value: "fake-operator", Usage: "the package's `NAME`; its API group is NAME.example.com"},
			&cli.StringSliceFlag{Name: "versions", Value: cli.NewStringSlice("0.1.0,0.2.0"), Usage: "the `VERSIONS` to make; each replaces the one before"},
			&cli.StringFlag{Name: "repository", Usage: "name the images `REPOSITORY`:vVERSION, with the bundles and the catalog beside them", DefaultText: "localhost:PORT/NAME"},
			&cli.StringSliceFlag{Name: "channel", Usage: "add the channel `NAME[=VERSIONS]`; the first is the default", DefaultText: "stable"},
			&cli.StringSliceFlag{Name: "install-modes", Usage: "support only these `MODES`: OwnNamespace, SingleNamespace, MultiNamespace, AllNamespaces"},
			&cli.StringSliceFlag{Name: "webhooks", Usage: "serve webhooks of these `KINDS`: validating, mutating, conversion, or all"},
			&cli.BoolFlag{Name: "finalizer", Usage: "hold each Widget with a finalizer"},
			&cli.StringSliceFlag{Name: "depends-on", Usage: "require another `PACKAGE[@RANGE]`"},
			&cli.StringSliceFlag{Name: "deprecate", Usage: "deprecate `WHAT`: a version, a channel or the package's name"},
			&cli.StringSliceFlag{Name: "crash", Usage: "make `VERSION` exit as it starts"},
			&cli.StringSliceFlag{Name: "never-ready", Usage: "make `VERSION` fail its readiness probe"},
			&cli.StringSliceFlag{Name: "break-crd", Usage: "break the CRD from `VERSION[=HOW]` on; HOW is remove-field (the default) or drop-version"},
			&cli.StringSliceFlag{Name: "change-selector", Usage: "change the Deployment's selector from `VERSION` on"},
			&cli.StringFlag{Name: "output-dir", TakesFile: true, Usage: "also write each bundle to `DIR`/VERSION"},
			&cli.BoolFlag{Name: "force", Usage: "replace bundles in --output-dir that differ"},
			outputFlag(),
		},
		Action: action(exactly(0), runFakeOperatorCreate),
	}
}

type fakeOperatorResult struct {
	Package     string   `json:"package"`
	Group       string   `json:"group"`
	Images      []string `json:"images"`
	Bundles     []string `json:"bundles"`
	Catalog     string   `json:"catalog"`
	Directories []string `json:"directories,omitempty"`
}

func runFakeOperatorCreate(ctx context.Context, inv *invocation) error {
	name, list := inv.flags.String("name"), inv.flags.StringSlice
	operator, err := fakeoperator.New(fakeoperator.Options{
		Name: name, Versions: list("versions"), Channels: list("channel"), InstallModes: list("install-modes"),
		Webhooks: list("webhooks"), Finalizer: inv.flags.Bool("finalizer"), DependsOn: list("depends-on"), Deprecate: list("deprecate"),
		Crash: list("crash"), NeverReady: list("never-ready"), BreakCRD: list("break-crd"), ChangeSelector: list("change-selector"),
	})
	if err != nil {
		return usageErrorf("%w", err)
	}
	c, err := inv.registry(ctx)
	if err != nil {
		return err
	}
	home := c.Home()
	repository, err := home.ParseUntagged(cmp.Or(inv.flags.String("repository"), home.Host()+"/"+name))
	if err != nil || repository.Identifier() != "" {
		return usageErrorf("--repository %q: give an image's name without a tag, such as quay.io/org/operator", inv.flags.String("repository"))
	}
	result := fakeOperatorResult{Package: name, Group: fakeoperator.Group(name)}
	if dir := inv.flags.String("output-dir"); dir != "" {
		bundles, err := operator.Bundles(home.Format(repository))
		if err != nil {
			return err
		}
		if result.Directories, err = fakeoperator.WriteBundles(dir, bundles, inv.flags.Bool("force")); err != nil {
			return err
		}
	}
	base, err := inv.ownImage(ctx)
	if err != nil {
		return err
	}
	pushed, err := operator.Push(ctx, catalogbuild.Builder{Client: c, Log: inv.log}, base, repository.Repository)
	if err != nil {
		return err
	}
	if err := inv.forgetTags(ctx, c, slices.Concat(pushed.Images, pushed.Bundles, []imageref.Ref{pushed.Catalog})...); err != nil {
		return err
	}
	for i := range pushed.Images {
		result.Images = append(result.Images, home.Format(pushed.Images[i]))
		result.Bundles = append(result.Bundles, home.Format(pushed.Bundles[i]))
	}
	result.Catalog = home.Format(pushed.Catalog)
	err = printResult(inv, result, func(w io.Writer) {
		fmt.Fprintln(w, strings.Join(slices.Concat(result.Images, result.Bundles, []string{result.Catalog}), "\n"))
	})
	if err != nil {
		return err
	}
	return inv.adviseOnFakeOperator(operator, result)
}

// ownImage returns an image of kreg for the architecture of the nodes.
func (inv *invocation) ownImage(ctx context.Context) (v1.Image, error) {
	binary, err := selfimage.Find(ctx, inv.enginePlatform(ctx)[0].Architecture, inv.log)
	if err != nil {
		return nil, err
	}
	return binary.Image(ctx)
}

func (inv *invocation) adviseOnFakeOperator(operator *fakeoperator.Operator, result fakeOperatorResult) error {
	sample, err := operator.Sample()
	if err != nil {
		return err
	}
	bundle, _, _ := strings.Cut(result.Bundles[len(result.Bundles)-1], "@")
	catalog, _, _ := strings.Cut(result.Catalog, "@")
	if len(result.Directories) > 0 {
		inv.log.Infof("Wrote %s", strings.Join(result.Directories, ", "))
	}
	watched, targetFlag := result.Package, ""
	if targets := operator.TargetNamespaces(); len(targets) > 0 {
		watched, targetFlag = targets[0], " --target-namespace "+strings.Join(targets, ",")
	}
	inv.log.Infof(`
Install it without OLM:
  kreg bundle convert %[2]s --namespace %[1]s%[6]s | kubectl apply --server-side -f -
or with OLM:
  kreg catalog apply %[3]s --subscribe %[1]s%[6]s
Then see which version runs:
  echo '%[4]s' | kubectl apply -n %[7]s -f -
  kubectl get widgets.%[5]s -n %[7]s`, result.Package, bundle, catalog, strings.TrimSpace(string(sample)), result.Group, targetFlag, watched)
	return nil
}
