package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/source"
	"github.com/kreg-dev/kreg/internal/operator/subscription"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func bundleConvertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "print a registry+v1 bundle as plain manifests that install without OLM",
		ArgsUsage: "SOURCE --namespace NS",
		Description: sourceHelp + "\n\n" +
			"kreg bundle convert ./bundle -n operators | kubectl apply --server-side -f -",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "install the operator in `NS`"},
			&cli.StringSliceFlag{Name: "target-namespace", Usage: "have it watch `NS`; repeat for several", DefaultText: "all if supported, else its own"},
			&cli.StringFlag{Name: "certs", Value: string(bundle.SelfSigned), Usage: "get webhook certificates from `PROVIDER`: self-signed, cert-manager, openshift, none"},
			&cli.StringFlag{Name: "cert-dir", Usage: "keep self-signed keys in `DIR` between conversions"},
			&cli.StringFlag{Name: "deployment-config", Usage: "apply the Subscription config in `FILE` to every Deployment"},
			&cli.StringSliceFlag{Name: "replace-image", Usage: "swap an image, as `OLD=NEW`; an OLD with no tag matches every version"},
			&cli.BoolFlag{Name: "omit-custom-kinds", Usage: "leave out kinds that a plain cluster lacks, such as ServiceMonitor"},
			&cli.StringFlag{Name: "output-dir", Usage: "write a file per object and a kustomization.yaml to `DIR`"},
			outputFlag("yaml", "json"),
		},
		Action: action(exactly(1), runBundleConvert),
	}
}

func runBundleConvert(ctx context.Context, inv *invocation) error {
	opts, err := convertOptions(inv)
	if err != nil {
		return err
	}
	b, err := inv.sources().Bundle(ctx, inv.args[0])
	if err != nil {
		return err
	}
	result, err := bundle.Convert(b, opts)
	if err != nil {
		return source.Blame(inv.args[0], err)
	}
	for _, warning := range result.Warnings {
		inv.log.Warn(warning)
	}

	if dir := inv.flags.String("output-dir"); dir != "" {
		files, err := kubeyaml.WriteDir(dir, result.Objects)
		if err != nil {
			return err
		}
		inv.log.Infof("wrote %d objects; install them with `kubectl apply --server-side -k %s`", len(result.Objects), dir)
		return printResult(inv, struct {
			Files []string `json:"files"`
		}{files}, func(io.Writer) {})
	}
	return printObjects(inv, result.Objects)
}

func convertOptions(inv *invocation) (opts bundle.Options, err error) {
	if err := inv.require("namespace"); err != nil {
		return opts, err
	}
	opts = bundle.Options{
		Namespace:       inv.flags.String("namespace"),
		Certs:           bundle.CertProvider(inv.flags.String("certs")),
		CertDir:         inv.flags.String("cert-dir"),
		OmitCustomKinds: inv.flags.Bool("omit-custom-kinds"),
		ReplaceImages:   map[string]string{},
	}
	opts.TargetNamespaces = inv.targetNamespaces()
	if !slices.Contains([]bundle.CertProvider{bundle.SelfSigned, bundle.CertManager, bundle.OpenShift, bundle.NoCerts}, opts.Certs) {
		return opts, usageErrorf("--certs has no provider %q; choose from: self-signed, cert-manager, openshift, none", opts.Certs)
	}
	if opts.CertDir != "" && opts.Certs != bundle.SelfSigned {
		return opts, usageErrorf("--cert-dir keeps self-signed keys, and has no use with --certs %s", opts.Certs)
	}
	for _, pair := range inv.flags.StringSlice("replace-image") {
		old, replacement, _ := strings.Cut(pair, "=")
		if old == "" || replacement == "" {
			return opts, usageErrorf("--replace-image %q is not OLD=NEW", pair)
		}
		if other, twice := opts.ReplaceImages[old]; twice && other != replacement {
			return opts, usageErrorf("--replace-image names %s twice", old)
		}
		opts.ReplaceImages[old] = replacement
	}
	if file := inv.flags.String("deployment-config"); file != "" {
		if opts.Config, err = subscription.ReadConfig(file); err != nil {
			return opts, fmt.Errorf("--deployment-config: %w", err)
		}
	}
	return opts, nil
}
