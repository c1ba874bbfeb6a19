package yamlfile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

type server struct {
	URL     string        `yaml:"url"`
	Timeout time.Duration `yaml:"timeout"`
}

func (server) ShorthandKey() string { return "url" }

type settings struct {
	Version int               `yaml:"version"`
	Port    int               `yaml:"port"`
	Offline bool              `yaml:"offline"`
	Tags    []string          `yaml:"tags"`
	Servers map[string]server `yaml:"servers"`
}

func decode(text string) (settings, error) {
	var s settings
	f, err := Parse("f.yaml", []byte(text))
	if err != nil {
		return s, err
	}
	if err := f.CheckVersion(1); err != nil {
		return s, err
	}
	f.Decode(&s)
	return s, f.Err()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "port: 5001\noffline: true\ntags: [1.10]\nservers:\n  a:\n    url: u\n    timeout: 1m\n  b:\n    url: v\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := settings{Port: 5001, Offline: true, Tags: []string{"1.10"}, Servers: map[string]server{"a": {"u", time.Minute}, "b": {URL: "v"}}}
	for name, text := range map[string]string{
		"clean":         clean,
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":        utf16,
		"quoted":        strings.NewReplacer("5001", `"5001"`, "true", "'yes'").Replace(clean),
		"documents":     "# settings\n---\n---\n" + strings.Replace(clean, "tags", "---\ntags", 1) + "---\n# end\n",
		"one for list":  strings.Replace(clean, "[1.10]", "1.10", 1),
		"JSON":          `{"port":5001,"offline":true,"tags":["1.10"],"servers":{"a":{"url":"u","timeout":"1m"},"b":"v"}}`,
		"merged anchor": "x-slow: &slow {url: other, timeout: 1m}\n" + strings.Replace(clean, "timeout: 1m", "<<: *slow", 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := decode(text)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	bomb := "x-0: &m0 {url: u}\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("x-%d: &m%d {<<: [*m%d, *m%d]}\n", i, i, i-1, i-1)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"misspelt":    {"\nprot: 1", `f.yaml:2: unknown key "prot"; did you mean "port"?`},
		"unknown":     {"servers:\n  a:\n    colour: red", `f.yaml:3: servers.a: unknown key "colour"; the keys here are timeout, url`},
		"all at once": {"port: x\noffline: 2", "f.yaml:1: port: \"x\" is not a whole number\nf.yaml:2: offline: \"2\" is neither true nor false"},
		"repeated":    {"port: 1\n---\nport: 2", `f.yaml:3: key "port" is already set on line 1`},
		"conflict":    {"port: 1\r\n<<<<<<< HEAD\r\n", "f.yaml:2: unresolved merge conflict"},
		"tab":         {"servers:\n\ta: u", "f.yaml:2: not valid YAML"},
		"pasted":      {"port:\u00a01\noffline: true", "replace the no-break spaces"},
		"shape":       {"servers: [a]", `f.yaml:1: servers: expected "key: value" lines, found a list`},
		"newer":       {"future: 1\nversion: 2", "f.yaml:2: version: the file has version 2, and this kreg reads up to version 1; upgrade kreg"},
		"Latin-1":     {"port: 1\n# caf\xe9", "f.yaml:2: the text is not UTF-8"},
		"too large":   {strings.Repeat("#", MaxSize+1), "larger than the limit of 4 MiB"},
		"alias bomb":  {bomb + "servers: {a: *m39}", "expands to more than"},
		"alias loop":  {"servers: &s {<<: *s}", "merged into itself"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := decode(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}

func TestCallersProblemsGetTheNearestLine(t *testing.T) {
	f, err := Parse("f.yaml", []byte("port: x\nservers:\n  quay.io: {timeout: 1s}\n"))
	if err != nil {
		t.Fatal(err)
	}
	f.Decode(&settings{})
	f.Problemf("servers.quay.io.url", "is missing")
	f.Problemf("port", "is missing")
	want := "f.yaml:1: port: \"x\" is not a whole number\nf.yaml:3: servers.quay.io.url: is missing"
	if got := f.Err().Error(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestMarshalledTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[ -~]*|null|1\.10|<<<<<<< x`), 1, 4).Draw(t, "tags")
		data, err := Marshal(settings{Version: 1, Tags: want})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(string(data)); err != nil || !cmp.Equal(want, got.Tags) {
			t.Fatalf("got %q, %v", got.Tags, err)
		}
	})
}
