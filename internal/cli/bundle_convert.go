package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/subscription"
	"github.com/kreg-dev/kreg/operator/bundle"
)

const certProviders = "self-signed, cert-manager, openshift, none"

func bundleConvertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "print a registry+v1 bundle as plain manifests that install without OLM",
		ArgsUsage: "SOURCE --namespace NS",
		Description: sourceHelp + "\n\n" +
			"kreg bundle convert ./bundle -n operators | kubectl apply --server-side -f -",
		Flags: append(convertFlags(),
			&cli.StringFlag{Name: "output-dir", Usage: "write a file per object and a kustomization.yaml to `DIR`"},
			outputFlag("yaml", "json"),
		),
		Action: action(exactly(1), runBundleConvert),
	}
}

// convertFlags are those that convertOptions reads.
func convertFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "install the operator in `NS`"},
		&cli.StringSliceFlag{
			Name:        "target-namespace",
			Usage:       "have it watch `NS`; repeat for several",
			DefaultText: "all if supported, else its own",
		},
		&cli.StringFlag{
			Name:  "certs",
			Value: string(bundle.SelfSigned),
			Usage: "get webhook certificates from `PROVIDER`: " + certProviders,
		},
		&cli.StringFlag{Name: "cert-dir", Usage: "keep self-signed keys in `DIR` between conversions"},
		&cli.StringFlag{
			Name:  "deployment-config",
			Usage: "apply the Subscription config in `FILE` to every Deployment",
		},
		&cli.StringSliceFlag{
			Name:  "replace-image",
			Usage: "swap an image, as `OLD=NEW`; an OLD with no tag matches every version",
		},
		&cli.BoolFlag{
			Name:  "omit-custom-kinds",
			Usage: "leave out kinds that a plain cluster lacks, such as ServiceMonitor",
		},
	}
}

func runBundleConvert(ctx context.Context, inv *invocation) error {
	if err := inv.require("namespace"); err != nil {
		return err
	}
	options, err := convertOptions(inv.flags)
	if err != nil {
		return err
	}
	result, err := inv.ws.ConvertBundle(ctx, inv.args[0], options)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		inv.log.Warn(warning)
	}
	if dir := inv.flags.String("output-dir"); dir != "" {
		return writeConverted(inv, dir, result)
	}
	return printObjects(inv, result.Objects)
}

func writeConverted(inv *invocation, dir string, result *bundle.Result) error {
	files, err := kubeyaml.WriteDir(dir, result.Objects)
	if err != nil {
		return err
	}
	inv.log.Infof("wrote %d objects; install them with `kubectl apply --server-side -k %s`", len(result.Objects), dir)
	written := struct {
		Files []string `json:"files"`
	}{files}
	return printResult(inv, written, func(io.Writer) {})
}

func convertOptions(flags *cli.Context) (bundle.Options, error) {
	certs, err := certProvider(flags)
	if err != nil {
		return bundle.Options{}, err
	}
	replacements, err := imageReplacements(flags)
	if err != nil {
		return bundle.Options{}, err
	}
	options := bundle.Options{
		Namespace:        flags.String("namespace"),
		TargetNamespaces: targetNamespaces(flags),
		Certs:            certs,
		CertDir:          flags.String("cert-dir"),
		OmitCustomKinds:  flags.Bool("omit-custom-kinds"),
		ReplaceImages:    replacements,
	}
	if file := flags.String("deployment-config"); file != "" {
		options.Config, err = subscription.ReadConfig(file)
		if err != nil {
			return bundle.Options{}, fmt.Errorf("--deployment-config: %w", err)
		}
	}
	return options, nil
}

func certProvider(flags *cli.Context) (bundle.CertProvider, error) {
	provider := bundle.CertProvider(flags.String("certs"))
	known := []bundle.CertProvider{bundle.SelfSigned, bundle.CertManager, bundle.OpenShift, bundle.NoCerts}
	if !slices.Contains(known, provider) {
		return "", usageErrorf("--certs has no provider %q; choose from: %s", provider, certProviders)
	}
	if flags.String("cert-dir") != "" && provider != bundle.SelfSigned {
		return "", usageErrorf("--cert-dir keeps self-signed keys, and has no use with --certs %s", provider)
	}
	return provider, nil
}

func imageReplacements(flags *cli.Context) (map[string]string, error) {
	replacements := map[string]string{}
	for _, pair := range flags.StringSlice("replace-image") {
		old, replacement, _ := strings.Cut(pair, "=")
		if old == "" || replacement == "" {
			return nil, usageErrorf("--replace-image %q is not OLD=NEW", pair)
		}
		if other, twice := replacements[old]; twice && other != replacement {
			return nil, usageErrorf("--replace-image names %s twice", old)
		}
		replacements[old] = replacement
	}
	return replacements, nil
}
