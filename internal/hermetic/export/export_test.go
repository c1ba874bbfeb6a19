package export

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/api/client"
	"github.com/kreg-dev/kreg/internal/image/imageref"
	"github.com/kreg-dev/kreg/internal/project/lockfile"
	"github.com/kreg-dev/kreg/internal/testing/expect"
	"github.com/kreg-dev/kreg/internal/testing/inprocess"
	"github.com/kreg-dev/kreg/internal/testing/mockregistry"
)

func emptyKreg(t testing.TB) *client.Client { return inprocess.With(t, api.Settings{Offline: true}) }

func push(t testing.TB, c *client.Client, name string, img v1.Image) {
	t.Helper()
	if err := remote.Push(c.Reference(expect.Must(imageref.FromString(name))), img, c.Options(t.Context(), client.AsPushed)...); err != nil {
		t.Fatal(err)
	}
}

// filled returns a kreg with a pushed image and its referrer, one platform of a
// cached index, and a stand-in that hides a cached image.
func filled(t *testing.T) *client.Client {
	t.Helper()
	quay := mockregistry.Start(t, mockregistry.Options{})
	quay.Index("t/multi:1", "linux/amd64", "linux/arm64")
	quay.Image("t/app:1")
	settings := api.Settings{Upstreams: map[string]api.Upstream{"quay.io": {URL: quay.URL}}}
	c := inprocess.With(t, settings)
	for _, name := range []string{"quay.io/t/multi:1", "quay.io/t/app:1"} {
		if err := validate.Image(expect.Must(remote.Image(c.Reference(expect.Must(imageref.FromString(name))), c.Options(t.Context())...))); err != nil {
			t.Fatal(err)
		}
	}
	own := expect.Must(random.Image(512, 2))
	push(t, c, "app:1", own)
	push(t, c, "quay.io/t/app:1", own)
	signature := mutate.Subject(expect.Must(random.Image(16, 1)), *expect.Must(partial.Descriptor(own))).(v1.Image)
	push(t, c, "app@"+expect.Must(signature.Digest()).String(), signature)
	return c
}

func exported(t testing.TB, c *client.Client, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := expect.Must(Gather(t.Context(), c, expect.Must(Choose(t.Context(), c, &lockfile.File{}, names)))).Write(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func stored(t *testing.T, c *client.Client) (names []api.Name) {
	t.Helper()
	for _, img := range expect.Must(c.Images(t.Context())) {
		names = append(names, api.Name{Name: img.Name, Digest: img.Digest, Origin: img.Origin})
	}
	return names
}

type file struct {
	name string
	data []byte
}

func unpack(archive []byte) (files []file) {
	r := tar.NewReader(bytes.NewReader(archive))
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		files = append(files, file{header.Name, expect.Must(io.ReadAll(r))})
	}
	return files
}

func pack(files []file) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		_ = w.WriteHeader(&tar.Header{Name: "./" + f.name, Size: int64(len(f.data))})
		expect.Must(w.Write(f.data))
	}
	_ = w.Close()
	return out.Bytes()
}

func TestRoundTrip(t *testing.T) {
	from := filled(t)
	archive := exported(t, from)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	expect.Must(zipper.Write(archive))
	_ = zipper.Close()
	backward := unpack(archive)
	slices.Reverse(backward)
	for name, input := range map[string][]byte{"plain": archive, "gzip": zipped.Bytes(), "in another order": pack(backward)} {
		t.Run(name, func(t *testing.T) {
			to := emptyKreg(t)
			for range 2 {
				expect.Must(Import(t.Context(), to, bytes.NewReader(input)))
			}
			if diff := cmp.Diff(stored(t, from), stored(t, to)); diff != "" || len(stored(t, to)) != 4 {
				t.Errorf("%v\n%s", stored(t, to), diff)
			}
			if got := expect.Must(to.Stored("app").Referrers(t.Context(), stored(t, to)[0].Digest)); len(got) != 1 {
				t.Errorf("referrers: %v", got)
			}
			if !bytes.Equal(exported(t, to), archive) {
				t.Error("the same content gave other bytes")
			}
		})
	}
}

func TestArchiveIsAnOCILayout(t *testing.T) {
	dir := t.TempDir()
	for _, f := range unpack(exported(t, filled(t), "quay.io/t/app:1", "quay.io/t/app:1")) {
		path := filepath.Join(dir, f.name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, f.data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	index := expect.Must(layout.ImageIndexFromPath(dir))
	entries := expect.Must(index.IndexManifest()).Manifests
	if len(entries) != 1 || entries[0].Annotations[ociNameKey] != "quay.io/t/app:1" || entries[0].Annotations[originKey] != "stand-in" {
		t.Fatalf("entries: %v", entries)
	}
	if err := validate.Image(expect.Must(index.Image(entries[0].Digest))); err != nil {
		t.Error(err)
	}
}

func TestDamagedArchiveChangesNoName(t *testing.T) {
	archive := exported(t, filled(t))
	to := emptyKreg(t)
	push(t, to, "app:1", expect.Must(random.Image(16, 1)))
	before := stored(t, to)
	refuse := func(what string, input []byte, want string) {
		t.Helper()
		if _, err := Import(t.Context(), to, bytes.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", what, err, want)
		}
	}
	for size := len(archive) - 512; size > 0; size -= 512 * (1 + (len(archive)-size)/4096) {
		refuse("cut at a block", archive[:size], "truncated or corrupt")
		refuse("cut in a block", archive[:size+100], "truncated or corrupt")
	}
	for i, f := range unpack(archive) {
		if f.name == layoutFile {
			continue
		}
		files := unpack(archive)
		files[i].data[len(f.data)-2] ^= 1
		refuse("a changed bit in "+f.name, pack(files), "truncated or corrupt")
		refuse("no "+f.name, pack(slices.Delete(files, i, i+1)), "")
	}
	edited := func(from, to string) []byte { return bytes.Replace(archive, []byte(from), []byte(to), 1) }
	refuse("a changed name", edited(nameKey+`":"app:1`, nameKey+`":"app:2`), "truncated or corrupt")
	refuse("a newer version", edited(versionKey+`":"1`, versionKey+`":"3`), "newer kreg")
	refuse("another tool's", edited("dev.kreg.export", "dev.some.export"), "kreg load")
	refuse("text", bytes.Repeat([]byte("text "), 200), "kreg load")
	refuse("nothing", nil, "truncated")
	if diff := cmp.Diff(before, stored(t, to)); diff != "" {
		t.Error(diff)
	}
}

// BenchmarkExportImport moves 128 MiB between two kregs through a pipe, beside
// go-containerregistry's copy of the same image.
func BenchmarkExportImport(b *testing.B) {
	from, name := emptyKreg(b), imageref.Ref{Repository: "app", Tag: "1"}
	push(b, from, name.String(), expect.Must(random.Image(32<<20, 4)))
	for method, move := range map[string]func(to *client.Client){
		"kreg": func(to *client.Client) {
			contents := expect.Must(Gather(b.Context(), from, expect.Must(Choose(b.Context(), from, &lockfile.File{}, nil))))
			r, w := io.Pipe()
			go func() { w.CloseWithError(contents.Write(b.Context(), w)) }()
			expect.Must(Import(b.Context(), to, r))
		},
		"crane": func(to *client.Client) {
			push(b, to, name.String(), expect.Must(remote.Image(from.Reference(name), from.Options(b.Context())...)))
		},
	} {
		b.Run(method, func(b *testing.B) {
			b.SetBytes(128 << 20)
			b.ReportAllocs()
			for b.Loop() {
				move(emptyKreg(b))
			}
		})
	}
}

func TestNamedImageBringsItsReferences(t *testing.T) {
	c, bundle := emptyKreg(t), expect.Must(random.Image(16, 1))
	push(t, c, "bundle:1", bundle)
	push(t, c, "unrelated:1", expect.Must(random.Image(16, 1)))
	references := "bundle@" + expect.Must(bundle.Digest()).String() + ",quay.io/t/absent@sha256:" + strings.Repeat("a", 64)
	push(t, c, "catalog:1", mutate.Annotations(expect.Must(random.Image(16, 1)), map[string]string{api.ReferencesAnnotation: references}).(v1.Image))
	got := expect.Must(Choose(t.Context(), c, &lockfile.File{}, []string{c.Home().Host() + "/catalog:1"}))
	if len(got) != 2 || got[0].Name().Name != "bundle:1" {
		t.Errorf("got %v", got)
	}
}

func TestSkopeoReadsEachKindByName(t *testing.T) {
	expect.Programs(t, "skopeo")
	c, img := emptyKreg(t), expect.Must(random.Image(16, 1))
	entry := mutate.IndexAddendum{Add: img}
	for name, content := range map[string]remote.Taggable{
		"docker:1":        img,
		"list:1":          mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.DockerManifestList), mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}}),
		"quay.io/t/oci:1": mutate.AppendManifests(empty.Index, entry),
	} {
		if err := remote.Push(c.Reference(expect.Must(imageref.FromString(name))), content, c.Options(t.Context(), client.AsPushed)...); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for name, archive := range map[string][]byte{
		":docker:1": exported(t, c), ":list:1": exported(t, c), ":quay.io/t/oci:1": exported(t, c), "": exported(t, c, c.Home().Host()+"/docker:1"),
	} {
		if err := os.WriteFile(filepath.Join(dir, "a.tar"), archive, 0o644); err != nil {
			t.Fatal(err)
		}
		skopeo := exec.Command("skopeo", "--insecure-policy", "--override-os=linux", "--override-arch=amd64", "copy", "oci-archive:a.tar"+name, "dir:out")
		skopeo.Dir = dir
		output, err := skopeo.CombinedOutput()
		if got, _ := os.ReadFile(filepath.Join(dir, "out", "manifest.json")); err != nil || !bytes.Equal(got, expect.Must(img.RawManifest())) {
			t.Errorf("%q: %v: %s", name, err, output)
		}
	}
}

func TestImportFirstTakesOnlyWhatIsAskedFor(t *testing.T) {
	from := emptyKreg(t)
	other := expect.Must(random.Image(64, 1))
	push(t, from, "node:1", expect.Must(random.Image(chunkSize+1, 2)))
	push(t, from, "node:2", other)
	archive := exported(t, from)
	backward := unpack(archive)
	slices.Reverse(backward)
	dir := expect.Files(t, t.TempDir(), map[string]string{"plain": string(archive), "backward": string(pack(backward))})
	node := []imageref.Ref{{Repository: "node", Tag: "1"}}

	for path, tc := range map[string]struct {
		done  bool
		names int
	}{filepath.Join(dir, "plain"): {true, 1}, filepath.Join(dir, "backward"): {false, 0}, "-": {false, 0}} {
		to := emptyKreg(t)
		input := expect.Must(Open(path, bytes.NewReader(archive)))
		defer input.Close()
		expect.Equal(t, "the first pass of "+path, input.ImportFirst(t.Context(), to, node), tc.done)
		expect.Equal(t, "its names", len(stored(t, to)), tc.names)
		layer := expect.Must(other.Manifest()).Layers[0]
		expect.Equal(t, "whether it stored another's layer", expect.Must(to.Stored("node").Has(t.Context(), layer)), false)
		expect.Must(input.Import(t.Context(), to, nil))
		expect.Equal(t, "the names after the second", stored(t, to), stored(t, from))
	}
}

// The daemon hashes a blob that it lacks, and the client one that it has.
func TestADamagedLayerIsRefusedWhetherOrNotItIsStored(t *testing.T) {
	from := emptyKreg(t)
	push(t, from, "app:1", expect.Must(random.Image(4096, 1)))
	files := unpack(exported(t, from))
	layer := slices.MaxFunc(files, func(a, b file) int { return len(a.data) - len(b.data) })
	layer.data[100] ^= 1
	for _, to := range []*client.Client{emptyKreg(t), from} {
		_, err := Import(t.Context(), to, bytes.NewReader(pack(files)))
		expect.Error(t, err, "truncated or corrupt", layer.name+": its content has another digest")
	}
}
