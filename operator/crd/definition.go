package crd

import (
	"cmp"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// definition compares a CRD with its successor, which may be nil.
func (r *report) definition(before, after *definition, stored storageHistory) {
	switch {
	case after == nil:
		r.add(Breaking, "crd-removed", "", "CRD removed", before.Spec.Names.Kind, "")
		return
	case after.Name != before.Name:
		r.add(Breaking, "names", "", "CRD renamed, which leaves its objects behind", before.Name, after.Name)
		return
	}
	r.changed(Breaking, "scope", "scope", scope(before), scope(after))
	r.names(before.Spec.Names, after.Spec.Names)
	r.conversion(before, after)
	r.versions(before, after, stored)
	r.versionPairs(before, after)
}

// changed reports a setting of the CRD that has another value.
func (r *report) changed(severity Severity, check, what, before, after string) {
	if before != after {
		r.add(severity, check, "", what+" changed", before, after)
	}
}

// shrunk reports a list of the CRD that has lost items.
func (r *report) shrunk(severity Severity, check, what string, before, after []string) {
	if gone := missing(before, after); len(gone) > 0 {
		r.add(severity, check, "", fmt.Sprintf("%s %s removed", what, list(gone)), list(before), list(after))
	}
}

func scope(d *definition) string {
	return string(cmp.Or(d.Spec.Scope, apiextensionsv1.NamespaceScoped))
}

func (r *report) names(before, after apiextensionsv1.CustomResourceDefinitionNames) {
	r.changed(Breaking, "names", "kind", before.Kind, after.Kind)
	r.changed(Breaking, "names", "plural", before.Plural, after.Plural)
	if kind := before.Kind; kind == after.Kind {
		listKind := kind + "List"
		singular := strings.ToLower(kind)
		r.changed(Breaking, "names", "listKind", cmp.Or(before.ListKind, listKind), cmp.Or(after.ListKind, listKind))
		r.changed(Warning, "names", "singular", cmp.Or(before.Singular, singular), cmp.Or(after.Singular, singular))
	}
	r.shrunk(Warning, "names", "short name", before.ShortNames, after.ShortNames)
	r.shrunk(Warning, "names", "category", before.Categories, after.Categories)
}

func (r *report) conversion(before, after *definition) {
	was, is := hasWebhook(before), hasWebhook(after)
	switch {
	case was && is:
		r.changed(Warning, "conversion", "conversion webhook", webhookAddress(before), webhookAddress(after))
	case is:
		r.add(Warning, "conversion", "", "reading objects now depends on a conversion webhook", "None", "Webhook")
	case was && versionsDiffer(after):
		r.add(Breaking, "conversion", "", "conversion webhook removed while the versions differ", "Webhook", "None")
	case was:
		r.add(Warning, "conversion", "", "conversion webhook removed", "Webhook", "None")
	}
}

func hasWebhook(d *definition) bool {
	return d.Spec.Conversion != nil && d.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func webhookAddress(d *definition) string {
	hook := d.Spec.Conversion.Webhook
	if hook == nil || hook.ClientConfig == nil {
		return ""
	}
	if s := hook.ClientConfig.Service; s != nil {
		return fmt.Sprintf("%s.%s:%d%s", s.Name, s.Namespace, ptr.Deref(s.Port, 443), ptr.Deref(s.Path, "/"))
	}
	return ptr.Deref(hook.ClientConfig.URL, "")
}
