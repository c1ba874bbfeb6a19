package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/operator/upgrade/plan"
)

// chart is a Helm chart on disk, with the flags that give it its values.
type chart struct {
	path, name string
	values     []string
	image      string // the override, if any
}

type chartMetadata struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (f Fetcher) fetchChart(ctx context.Context, s plan.Source, r *Release) error {
	path, err := f.chartPath(ctx, s.Helm, r)
	if err != nil {
		return err
	}
	metadata, err := f.showChart(ctx, path, path)
	if err != nil {
		return err
	}
	r.Version = cmp.Or(r.Version, metadata.Version)

	c := &chart{path: path, name: metadata.Name}
	for _, file := range s.Helm.Values {
		c.values = append(c.values, program.HelmValues(f.Plan.Path(r.Fill(file))))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Helm.Set)) {
		c.values = append(c.values, "--set="+key+"="+escapeValue(r.Fill(s.Helm.Set[key])))
	}
	if s.Image != nil {
		c.image, err = r.imageName(s.Image)
		if err != nil {
			return err
		}
		if err := c.setImage(ctx, *s.Image); err != nil {
			return err
		}
	}
	r.method = c
	return c.preview(ctx, f.Plan, r)
}

// setImage adds the values that give the chart its image.
func (c *chart) setImage(ctx context.Context, keys plan.Image) error {
	if keys == (plan.Image{Name: keys.Name}) {
		defaults, err := program.Output(ctx, "helm", "show", "values", "--", c.path)
		if err != nil {
			return err
		}
		keys = imageKeys(defaults)
	}
	values, err := imageValues(keys, c.image)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		c.values = append(c.values, "--set-string="+key+"="+escapeValue(values[key]))
	}
	return nil
}

// preview renders the chart with no cluster, to learn its images. A chart may
// need a cluster's version or CRDs to render, so a failure is only a doubt.
func (c *chart) preview(ctx context.Context, p *plan.Plan, r *Release) error {
	args := []string{"template", cmp.Or(p.Name, c.name), c.path, "--namespace=" + p.Namespace}
	out, err := program.Output(ctx, "helm", append(args, c.values...)...)
	if err != nil {
		r.Doubt = "its images are not checked yet, as the chart does not render without a cluster: " + err.Error()
		return ctx.Err()
	}
	objs, err := kubeyaml.Parse(out, "the output of helm template")
	if err != nil {
		return err
	}
	rendered := kubeyaml.Unstructured(objs)
	r.Images = imagesOf(rendered)
	if len(r.Images) == 0 {
		r.Doubt = "its images are not checked yet, as the chart has no workload without a cluster"
		return nil
	}
	return c.confirmImage(rendered)
}

func (c *chart) confirmImage(objs []*unstructured.Unstructured) error {
	if c.image == "" || runs(objs, c.image) {
		return nil
	}
	return fmt.Errorf("the chart ignored the image %s, and would run %s: "+
		"in a plan, name its values under image, with key or with registryKey, repositoryKey and tagKey",
		c.image, strings.Join(imagesOf(objs), ", "))
}

// chartPath returns where a chart is on disk, after downloading one that is remote.
func (f Fetcher) chartPath(ctx context.Context, h *plan.Helm, r *Release) (string, error) {
	if r.path != "" {
		return r.path, nil
	}
	if h.Repo == "" && f.Plan.IsLocal(r.Location) {
		return filepath.Abs(f.Plan.Path(r.Location))
	}
	return f.pullChart(ctx, h, r)
}

// escapeValue keeps --set from reading a value as a list, or as more keys.
func escapeValue(value string) string {
	return strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`).Replace(value)
}

// pullChart downloads once, so that every path tests the same bytes.
func (f Fetcher) pullChart(ctx context.Context, h *plan.Helm, r *Release) (string, error) {
	dir, err := os.MkdirTemp(f.Dir, "chart")
	if err != nil {
		return "", err
	}
	args := []string{"pull", "--destination=" + dir, "--version=" + r.Version}
	args = append(args, remoteFlags(h)...)
	args = append(args, "--", r.Location)
	if _, err := f.Gateway.Output(ctx, cmp.Or(h.Repo, r.Location), "helm", args...); err != nil {
		return "", err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(files) == 0 {
		return "", fmt.Errorf("helm pull left no chart for %s", r.Location)
	}
	return filepath.Join(dir, files[0].Name()), nil
}

func remoteFlags(h *plan.Helm) []string {
	if h.Repo != "" {
		return []string{"--repo=" + h.Repo}
	}
	return program.HelmTransport(h.Chart)
}

// showChart reads the chart at location, which helm gets from origin.
func (f Fetcher) showChart(ctx context.Context, origin, location string, flags ...string) (chartMetadata, error) {
	args := slices.Concat([]string{"show", "chart"}, flags, []string{"--", location})
	out, err := f.Gateway.Output(ctx, origin, "helm", args...)
	if err != nil {
		return chartMetadata{}, err
	}
	var metadata chartMetadata
	err = yaml.Unmarshal(out, &metadata)
	return metadata, err
}
