package lockfile

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kreg-dev/kreg/internal/api"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func textFile(name, text string) api.Item {
	return api.Item{Kind: api.KindFile, Name: name, Digest: digest.FromString(text).String(), Size: int64(len(text)), Text: text}
}

// testdata/v2.lock has every kind of entry.
func TestVersion2IsWrittenBackUnchanged(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n"} {
		lock := strings.ReplaceAll(string(expect.Must(os.ReadFile("testdata/v2.lock"))), "\n", ending)
		path := saved(t, lock)
		f := expect.Must(Read(path))
		expect.Equal(t, "pins", f.Len(), 12)
		expect.Equal(t, "chart", f.Items["https://charts.test/app-1.10.tgz"], api.Item{
			Kind: api.KindChart, Name: "https://charts.test/app-1.10.tgz", Repository: "https://charts.test",
			Chart: "app", Version: "1.10", Latest: true, Digest: spell("%a"), Size: 900,
		})
		expect.Equal(t, "HEAD", f.Items["https://git.test/app HEAD"], api.Item{
			Kind: api.KindGit, Name: "https://git.test/app", Ref: "HEAD", Target: "refs/heads/main", Commit: strings.Repeat("1", 40), Depth: -1,
		})
		extra := textFile("https://zz.test/extra", "x")
		update(t, path, func(f *File) { f.SetItem(extra) })
		expect.Contains(t, string(expect.Must(os.ReadFile(path))), `text: "x"`+ending)
		update(t, path, func(f *File) { delete(f.Items, extra.Key()) })
		wantContent(t, path, lock)
	}
}

func TestVersionFollowsTheContent(t *testing.T) {
	released := string(expect.Must(os.ReadFile("testdata/v1.lock")))
	path := saved(t, released)
	update(t, path, func(f *File) { f.SetItem(api.Item{Kind: api.KindMissing, Name: "quay.io/t/no:1"}) })
	upgraded := strings.NewReplacer(header, itemsHeader, "version: 1", "version: 2").Replace(released)
	wantContent(t, path, upgraded+"missing:\n  - quay.io/t/no:1\n")
	update(t, path, func(f *File) { clear(f.Items) })
	wantContent(t, path, released)
}

func TestCommentFollowsAChartToItsNextVersion(t *testing.T) {
	path := saved(t, string(expect.Must(os.ReadFile("testdata/v2.lock"))))
	update(t, path, func(f *File) {
		chart := f.Items["https://charts.test/app-1.10.tgz"]
		delete(f.Items, chart.Key())
		chart.Name, chart.Version = "https://charts.test/app-2.0.0.tgz", "2.0.0"
		f.SetItem(chart)
	})
	expect.Contains(t, string(expect.Must(os.ReadFile(path))), "  # Under test.\n  - url: https://charts.test/app-2.0.0.tgz\n")
}

func TestTextIsExact(t *testing.T) {
	texts := []string{
		"", "v1.2.3", "v1.2.3\n", "null", "~", "1.10", "\n", " ", "a\r\nb\r\n", "a\rb", "a\nb", "a\nb\n", "a\nb\n\n", "\na\nb\n", "  a\nb\n",
		"a \nb\t\n", "\ta\n\tb\n", "a\n\n  b\n# c\n", "# a\n# b\n", "<<<<<<< x\n=======\n>>>>>>> y\n", "---\na: 1\n...\n", "\ufeffa\nb\n",
		"a\u2028b\u00a0\n🙂\n", `"\n` + "${HOME}", strings.Repeat("long  words ", 300),
	}
	for _, start := range []string{"", "version: 1\r\n"} {
		path := saved(t, start)
		written := &File{}
		for i, text := range texts {
			written.SetItem(textFile(fmt.Sprint("https://t.test/", i), text))
		}
		update(t, path, func(f *File) { f.Items = written.Items })
		expect.Equal(t, "items", expect.Must(Read(path)).Items, written.Items)
	}
}

func TestBadItemIsRefusedWithItsLine(t *testing.T) {
	const file = "files:\n- url: https://t.test/a\n  digest: %a\n  size: 1\n"
	const ref = "git:\n- url: https://t.test/a\n"
	for text, want := range map[string]string{
		"files:\n- url: t.test/a\n":                                  ":2: files[0].url: must be an http",
		"files:\n- url: https://me:hunter2@t.test/a\n":               ":2: files[0].url: must hold no login",
		file + "  from: https://t.test/b?token=hunter2\n":            ":5: files[0].from: must hold no login",
		"files:\n- url: https://t.test/a\n  digest: abc\n":           ":3: files[0].digest",
		"files:\n- url: https://t.test/a\n  digest: %a\n":            ":2: files[0].size",
		file + "  text: x\n":                                         ":5: files[0].text: must have the entry's digest",
		file + "  private: true\n  text: hunter2\n":                  ":6: files[0].text: must be left out",
		file + "  chart: app\n":                                      "files[0].repository",
		file + "  type: \"a\\r\\nb: c\"\n":                           ":5: files[0].type",
		file + "missing:\n- https://t.test/a\n":                      ":6: missing[0]: it is pinned differently on line 2",
		file + "<<<<<<< HEAD\n":                                      ":5: unresolved merge conflict",
		ref + "  ref: main\n":                                        ":3: git[0].ref",
		ref + "  ref: HEAD\n  commit: abc\n":                         ":4: git[0].commit",
		ref + "  ref: refs/*\n  depth: -2\n":                         ":4: git[0].depth",
		"missing:\n- quay.io/t/app\n":                                ":2: missing[0].name",
		"missing:\n" + strings.Repeat("- a.b/c:1\n", api.MaxItems+1): "the limit is 20000",
	} {
		path := saved(t, text)
		_, err := Update(t.Context(), path, func(*File) error { return errors.New("was read") })
		expect.Error(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is quoted: %v", err)
		}
		wantContent(t, path, text)
	}
	merged := expect.Must(Read(saved(t, file+strings.TrimPrefix(file, "files:\n"))))
	expect.Equal(t, "pins after a merge", merged.Len(), 1)
}

func TestSelectItems(t *testing.T) {
	f := expect.Must(Read("testdata/v2.lock"))
	selected, others := f.SelectItems([]string{"https://charts.test/", "https://git.test/app#main", "busybox", "https://no.test/"})
	var keys []string
	for _, item := range selected {
		keys = append(keys, item.Key())
	}
	expect.Equal(t, "selected", keys, []string{"https://charts.test/app-1.10.tgz", "https://git.test/app HEAD"})
	expect.Equal(t, "others", others, []string{"busybox", "https://no.test/"})
}
