package olm

import (
	"context"

	"github.com/kreg-dev/kreg/internal/kube"
)

func (in Installer) uninstallV1(ctx context.Context, p Plan) error {
	all, err := in.listExtensions(ctx)
	if err != nil {
		return err
	}
	rest := []kube.Ref{p.clusterCatalogRef()}
	for _, extension := range all {
		source := extension.Spec.Source.Catalog
		fromCatalog := source.Selector.MatchLabels[catalogNameLabel] == p.request.Name
		if !fromCatalog || source.PackageName != p.request.Package {
			continue
		}
		if err := in.removeExtension(ctx, extension); err != nil {
			return err
		}
		if extension.Spec.ServiceAccount.Name == p.installerAccount() {
			p.namespace = extension.Spec.Namespace
			rest = append(rest, kube.RefsOf(p.installerRights())...)
		}
	}
	if err := in.Kube.Delete(ctx, rest...); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, rest...)
}

// removeExtension waits until the extension's Deployments have gone too.
func (in Installer) removeExtension(ctx context.Context, extension *clusterExtension) error {
	workloads, err := in.owned(ctx, kube.Deployment(extension.Spec.Namespace, ""), extension.Name)
	if err != nil {
		return err
	}
	extensionRef := refV1(kindClusterExtension, extension.Name)
	if err := in.Kube.Delete(ctx, extensionRef); err != nil {
		return err
	}
	return in.Kube.WaitGone(ctx, append([]kube.Ref{extensionRef}, workloads...)...)
}
