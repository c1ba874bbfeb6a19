package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kreg-dev/kreg/internal/base/brief"
)

// checkStaleCRDs runs after the rollout, since some charts have a hook or the
// operator itself bring the CRDs up to date.
func (r *pathRun) checkStaleCRDs(ctx context.Context, _ int) error {
	if len(r.rendered.InstallOnly) == 0 {
		return nil
	}
	all, err := r.liveCRDs(ctx)
	if err != nil {
		return err
	}
	var problems []string
	for _, obj := range r.rendered.InstallOnly {
		want := findCRD(r.rendered.CRDs, obj.GetName())
		live := findCRD(all, obj.GetName())
		if live == nil {
			problems = append(problems, "CRD "+want.Name+" is missing")
			continue
		}
		if differences := staleness(live, want); len(differences) > 0 {
			problems = append(problems, "CRD "+want.Name+" is stale: "+strings.Join(differences, "; "))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	const advice = "Helm does not upgrade a chart's crds/. Have the release notes tell users to apply them first, " +
		"and test that with applyCRDs: true or --apply-crds"
	return fmt.Errorf("%s\n%s", strings.Join(problems, "\n"), advice)
}

// withStaleCRDs adds to a failure the stale CRDs that may be behind it.
func (r *pathRun) withStaleCRDs(ctx context.Context, failure error) error {
	if failure == nil || errors.Is(ctx.Err(), context.Canceled) {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return errors.Join(failure, r.checkStaleCRDs(ctx, 0))
}

// staleness says how a live CRD falls short of want.
func staleness(live, want *definition) []string {
	want = want.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(want)
	live = live.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(live)
	have, need := parts(live), parts(want)
	// Annotations belong to many tools. Only those that ask for a CA change what a CRD does.
	for key, value := range want.Annotations {
		if strings.Contains(key, "/inject-") {
			need["annotation "+key] = value
			if old, ok := live.Annotations[key]; ok {
				have["annotation "+key] = old
			}
		}
	}

	var lacks, keeps, differs []string
	for _, name := range slices.Sorted(maps.Keys(need)) {
		if old, ok := have[name]; !ok {
			lacks = appendTopmost(lacks, name)
		} else if !equality.Semantic.DeepEqual(old, need[name]) {
			differs = append(differs, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if _, ok := need[name]; !ok {
			keeps = appendTopmost(keeps, name)
		}
	}
	var differences []string
	describe := func(verb string, names []string) {
		if len(names) > 0 {
			differences = append(differences, verb+" "+brief.List(names, 5))
		}
	}
	describe("it lacks", lacks)
	describe("it still has", keeps)
	describe("it has an old", differs)
	return differences
}

// appendTopmost leaves out what lies within a name that is already listed.
func appendTopmost(names []string, name string) []string {
	within := func(parent string) bool {
		rest, ok := strings.CutPrefix(name, parent)
		return ok && strings.ContainsAny(rest[:1], " .[")
	}
	if slices.ContainsFunc(names, within) {
		return names
	}
	return append(names, name)
}

// parts takes a CRD apart into pieces that can be compared and named, and changes d.
// Descriptions change no behaviour, and a conversion webhook's CA is not the chart's to state.
func parts(d *definition) map[string]any {
	if hook := d.Spec.Conversion.Webhook; hook != nil && hook.ClientConfig != nil {
		hook.ClientConfig.CABundle = nil
	}
	all := map[string]any{"set of names": d.Spec.Names, "scope": d.Spec.Scope, "conversion": d.Spec.Conversion}
	var walk func(name string, schema apiextensionsv1.JSONSchemaProps)
	walk = func(name string, schema apiextensionsv1.JSONSchemaProps) {
		for field, child := range schema.Properties {
			walk(name+"."+field, child)
		}
		if schema.Items != nil && schema.Items.Schema != nil {
			walk(name+"[*]", *schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
			walk(name+".*", *schema.AdditionalProperties.Schema)
			schema.AdditionalProperties = nil
		}
		schema.Description = ""
		schema.Properties = nil
		schema.Items = nil
		all[strings.Replace(name, " schema.", " ", 1)] = schema
	}
	for _, version := range d.Spec.Versions {
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			walk(version.Name+" schema", *version.Schema.OpenAPIV3Schema)
		}
		for i := range version.AdditionalPrinterColumns {
			version.AdditionalPrinterColumns[i].Description = ""
		}
		version.Schema = nil
		all[version.Name] = version
	}
	return all
}
