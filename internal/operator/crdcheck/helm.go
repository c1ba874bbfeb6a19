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
func (o *reader) renderChart(ctx context.Context, name string) (source, error) {
	args := []string{"template", "--include-crds"}
	chart, dir := name, ""
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		dir = name
	} else if at := strings.LastIndex(name, "@"); err != nil && at > 0 && !strings.ContainsAny(name[at:], ":/") {
		chart, args = name[:at], append(args, "--version="+name[at+1:])
	}
	args = append(args, program.HelmTransport(chart)...)
	for _, file := range o.HelmValues {
		args = append(args, program.HelmValues(file))
	}
	for _, value := range o.HelmSet {
		args = append(args, "--set="+value)
	}
	out, err := program.Output(ctx, "helm", append(args, "--", "release", chart)...)
	if err != nil {
		return source{}, fmt.Errorf("rendering the chart %s: %w", name, err)
	}

	// helm starts each file with this line. Before the first, it may tell of a download.
	s := source{kind: chartSource}
	for _, part := range bytes.Split(append([]byte("\n"), out...), []byte("\n---\n# Source: "))[1:] {
		header, body, _ := bytes.Cut(part, []byte("\n"))
		_, file, _ := strings.Cut(string(header), "/")
		if dir != "" {
			file = filepath.Join(dir, file)
		} else {
			file = name + "/" + file
		}
		objects, err := kubeyaml.Parse(body, file)
		if err != nil {
			return source{}, err
		}
		if slices.Contains(strings.Split(string(header), "/"), "templates") {
			for i := range objects {
				objects[i].Line = 0 // A rendered line is not a line of the template.
			}
		}
		s.objects = append(s.objects, objects...)
	}
	return s, nil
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
		switch before, templated := from.find(d.Name), to.read[d.Name].Line == 0; {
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
