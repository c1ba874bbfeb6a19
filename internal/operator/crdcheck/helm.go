package crdcheck

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/operator/crd"
)

// renderChart has the user's helm render CHART or CHART@VERSION.
func (in *reader) renderChart(ctx context.Context, name string) (source, error) {
	chart, versionFlags := splitVersion(name)
	args := slices.Concat([]string{"template", "--include-crds"}, versionFlags, program.HelmTransport(chart))
	for _, file := range in.HelmValues {
		args = append(args, program.HelmValues(file))
	}
	for _, value := range in.HelmSet {
		args = append(args, "--set="+value)
	}
	args = append(args, "--", "release", chart)
	out, err := in.Gateway.Output(ctx, chart, "helm", args...)
	if err != nil {
		return source{}, fmt.Errorf("rendering the chart %s: %w", name, err)
	}
	objects, err := parseRendered(out, name)
	if err != nil {
		return source{}, err
	}
	return source{kind: chartSource, objects: objects}, nil
}

// splitVersion turns the @VERSION of a name that is no path into helm's flag for it.
func splitVersion(name string) (chart string, flags []string) {
	if _, err := os.Stat(name); err == nil {
		return name, nil
	}
	at := strings.LastIndex(name, "@")
	if at <= 0 || strings.ContainsAny(name[at:], ":/") {
		return name, nil
	}
	return name[:at], []string{"--version=" + name[at+1:]}
}

// parseRendered reads the output of `helm template`, and gives each object the file of the chart that it came from.
func parseRendered(out []byte, chart string) ([]kubeyaml.Object, error) {
	info, err := os.Stat(chart)
	isDir := err == nil && info.IsDir()

	// helm starts each file with this line. Before the first, it may tell of a download.
	parts := bytes.Split(append([]byte("\n"), out...), []byte("\n---\n# Source: "))
	var all []kubeyaml.Object
	for _, part := range parts[1:] {
		header, body, _ := bytes.Cut(part, []byte("\n"))
		_, inChart, _ := strings.Cut(string(header), "/")
		file := chart + "/" + inChart
		if isDir {
			file = filepath.Join(chart, inChart)
		}
		objects, err := kubeyaml.Parse(body, file)
		if err != nil {
			return nil, err
		}
		if slices.Contains(strings.Split(string(header), "/"), "templates") {
			for i := range objects {
				objects[i].Line = 0 // A rendered line is not a line of the template.
			}
		}
		all = append(all, objects...)
	}
	return all, nil
}

// leftBehindByHelm warns of changes under a chart's crds/, which helm installs
// once and never upgrades.
func leftBehindByHelm(from, to *release) []crd.Finding {
	if from.kind != chartSource || to.kind != chartSource {
		return nil
	}
	var findings []crd.Finding
	for _, d := range to.CRDs {
		f := crd.Finding{Severity: crd.Warning, Check: "helm-crds", CRD: d.Name, From: from.Name, To: to.Name}
		before := from.find(d.Name)
		templated := to.read[d.Name].Line == 0
		switch {
		case templated:
			continue
		case before == nil:
			f.Message = "new in crds/, so it is missing after `helm upgrade` unless users apply it"
		case !reflect.DeepEqual(before.Spec, d.Spec):
			f.Message = "changed in crds/, so it is stale after `helm upgrade` unless users apply it"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}
