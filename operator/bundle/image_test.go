package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/kreg-dev/kreg/internal/image/tarfs"
	"github.com/kreg-dev/kreg/internal/kube/kubeyaml"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/operator/bundle"
)

func digest(t *testing.T, b *bundle.Bundle) string {
	t.Helper()
	image, err := b.Image()
	expect.OK(t, err)
	sum, err := image.Digest()
	expect.OK(t, err)
	return sum.String()
}

func imageFiles(t *testing.T, b *bundle.Bundle) fs.FS {
	t.Helper()
	image, err := b.Image()
	expect.OK(t, err)
	files, err := tarfs.FromImage(image, 1<<20)
	expect.OK(t, err)
	return files
}

func TestImageHasOneObjectInEachFile(t *testing.T) {
	crd := string(widgetFiles(t)[crdFile].Data)
	three := strings.Join([]string{strings.ReplaceAll(crd, "widgets", "as"), strings.ReplaceAll(crd, "widgets", "bs"), strings.ReplaceAll(crd, "widgets", "cs")}, "---\n")
	files := imageFiles(t, widgets(t, write(crdFile, "\n---\n"+crd), write("manifests/three.yaml", three)))

	dir := t.TempDir()
	expect.OK(t, os.CopyFS(dir, files))
	objects, err := kubeyaml.ReadPath(filepath.Join(dir, "manifests"))
	expect.OK(t, err)
	var got []string
	for _, object := range objects {
		got = append(got, filepath.Base(object.Position()))
	}
	expect.Equal(t, "the files", got, []string{
		"as.example.com.customresourcedefinition.yaml:1",
		"bs.example.com.customresourcedefinition.yaml:1",
		"cs.example.com.customresourcedefinition.yaml:1",
		"widgets.example.com.customresourcedefinition.yaml:1",
		"widgets.serviceaccount.yaml:1",
		"widgets.v1.0.0.clusterserviceversion.yaml:1",
	})
}

func TestDigestIgnoresHowFilesWereSaved(t *testing.T) {
	each := func(change func(name string, data []byte) (string, []byte)) edit {
		return func(_ *testing.T, files fstest.MapFS) {
			for name, file := range widgetFiles(t) {
				delete(files, name)
				name, data := change(name, file.Data)
				files[name] = &fstest.MapFile{Data: data}
			}
		}
	}
	want := digest(t, widgets(t))
	for name, e := range map[string]edit{
		"Windows": each(func(name string, data []byte) (string, []byte) {
			return name, append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)
		}),
		"JSON with odd names": each(func(name string, data []byte) (string, []byte) {
			data, err := yaml.YAMLToJSON(data)
			expect.OK(t, err)
			return name + " (1)", data
		}),
		"in a folder": each(func(name string, data []byte) (string, []byte) { return "bundle/" + name, data }),
		"README":      write("manifests/README.md", "Set: apiVersion: v1"),
		"backup":      write(csvFile+".orig", string(widgetFiles(t)[csvFile].Data)),
		"empty file":  write("manifests/empty.yaml", "# nothing\n"),
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, "the digest", digest(t, widgets(t, e)), want) })
	}
	if digest(t, widgets(t, replace(crdFile, "Namespaced", "Cluster"))) == want {
		t.Error("another bundle has the same digest")
	}
}

func TestImageKeepsMetadata(t *testing.T) {
	b := widgets(t,
		replace("metadata/annotations.yaml", "stable,fast", "4.10\n  com.example.certified: false"),
		write("metadata/dependencies.yaml", "dependencies: [{type: olm.package, value: {packageName: gears, version: 1.0.0}}]"),
		write("tests/scorecard/config.yaml", "stages: []"),
		inSpec("fieldOfTomorrow: kept"))
	image, err := b.Image()
	expect.OK(t, err)
	config, err := image.ConfigFile()
	expect.OK(t, err)
	const prefix = "operators.operatorframework.io.bundle."
	expect.Equal(t, "the labels", config.Config.Labels, map[string]string{
		prefix + "mediatype.v1": "registry+v1", prefix + "manifests.v1": "manifests/", prefix + "metadata.v1": "metadata/",
		prefix + "package.v1": "widgets", prefix + "channels.v1": "4.10", prefix + "channel.default.v1": "stable",
		"com.example.certified": "false",
	})

	back, err := bundle.FromImage(image)
	expect.OK(t, err)
	expect.Equal(t, "the digest", digest(t, back), digest(t, b))
	for name, want := range map[string]string{
		"metadata/dependencies.yaml":                          "packageName: gears",
		"tests/scorecard/config.yaml":                         "stages: []",
		"manifests/widgets.v1.0.0.clusterserviceversion.yaml": "fieldOfTomorrow: kept",
	} {
		if data, err := fs.ReadFile(imageFiles(t, back), name); !bytes.Contains(data, []byte(want)) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
}

func TestChangesReachTheFiles(t *testing.T) {
	b := widgets(t)
	b.CSV.Spec.Replaces = "widgets.v0.9.0"
	files, err := b.FS()
	expect.OK(t, err)
	back, err := bundle.FromFS(files)
	expect.OK(t, err)
	expect.Equal(t, "the CSV", back.CSV, b.CSV)
}

func TestFromTar(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	expect.OK(t, writer.AddFS(widgetFiles(t)))
	expect.OK(t, writer.Close())
	expect.OK(t, zipped.Close())
	b, err := bundle.FromTar(&archive)
	expect.OK(t, err)
	expect.Equal(t, "the digest", digest(t, b), digest(t, widgets(t)))
}

func TestNotOneBundle(t *testing.T) {
	_, err := bundle.FromFS(fstest.MapFS{"csv.yaml": {}})
	expect.Error(t, err, "no manifests directory")
	_, err = bundle.FromFS(fstest.MapFS{"1/manifests/a": {}, "1/metadata/a": {}, "2/manifests/a": {}, "2/metadata/a": {}})
	expect.Error(t, err, "holds 2 bundles")

	large := &fstest.MapFile{Data: make([]byte, 129<<20)}
	_, err = bundle.FromFS(fstest.MapFS{"manifests/a.yaml": large})
	expect.Error(t, err, "limit of 128 MiB")
}
