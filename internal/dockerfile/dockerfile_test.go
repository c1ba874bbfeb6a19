package dockerfile

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestImages(t *testing.T) {
	for name, tc := range map[string]struct {
		text, target string
		args         map[string]string
		want         []string
	}{
		"stages":         {text: "from --platform=$BUILDPLATFORM golang:1 as Build\nFROM build\nFROM scratch\nCOPY --from=build /a /a\nCOPY --from=0 /a /a", want: []string{"golang:1"}},
		"copy and mount": {text: "FROM a\nCOPY --chown=1 --from=b:1 / /\nRUN --mount=type=bind,from=c:1,target=/c echo --from=no", want: []string{"a", "b:1", "c:1"}},
		"arguments":      {text: "ARG R=\"quay.io\" V=1\nARG I=$R/x\nFROM ${I}:${V}${S:+-$S}-${U:-u}-$TARGETARCH", args: map[string]string{"V": "2", "U": "undeclared", "TARGETARCH": "arm64"}, want: []string{"quay.io/x:2-u-arm64"}},
		"prefix":         {text: "ARG V=v1.2\nFROM a:${V#v}", want: []string{"a:1.2"}},
		"target":         {text: "FROM a AS one\nFROM b AS two", target: "one", want: []string{"a"}},
		"BOM and CRLF":   {text: "\ufeff# syntax=docker/dockerfile:1\r\nFROM \\\r\n# note\r\n\r\n  a:1\r\n", want: []string{"docker/dockerfile:1", "a:1"}},
		"escape":         {text: "# escape=`\nFROM `\n a\nWORKDIR c:\\\nFROM b", want: []string{"a", "b"}},
		"not directives": {text: "# hello\n# syntax=x\nFROM a\nRUN echo \\\nFROM b", want: []string{"a"}},
		"here-document":  {text: "FROM a\nRUN python <<-'EOF'\nfrom os import path\n\tEOF\nRUN echo '<<X'\nFROM b\nX", want: []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, err := Parse([]byte(tc.text), tc.target, tc.args)
			if err != nil {
				t.Fatal(err)
			}
			if got := f.Images(true); !slices.Equal(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestRewriteKeepsLineNumbers(t *testing.T) {
	f, err := Parse([]byte("ARG B=a\nFROM \\\n $B AS a2\nRUN --mount=from=b --mount=from=c,ro cat <<E\nb\nE\nRUN a\n"), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	got := string(f.Rewrite(map[string]string{"a": "k/a", "b": "k/b", "c": "k/c"}))
	if want := "ARG B=a\nFROM  k/a AS a2\n\nRUN --mount=from=k/b --mount=from=k/c,ro cat <<E\nb\nE\nRUN a\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"ARG B\nFROM $B AS t":          "line 2: FROM $B is empty",
		"ARG B=1\nFROM a:${B%.*} AS t": "line 2: kreg cannot work out",
		"FROM a":                       `there is no stage "t"`,
	} {
		if _, err := Parse([]byte(text), "t", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestRewritingNothingChangesNothing(t *testing.T) {
	pieces := []string{"FROM ", "COPY ", "--from=", "ARG ", "a", "=", "$a", " ", "\\\n", "\n", "\r\n", "#", "# syntax=", "<<a", "'", `"`}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		if f, err := Parse([]byte(text), "", nil); err == nil && string(f.Rewrite(nil)) != text {
			t.Fatalf("%q became %q", text, f.Rewrite(nil))
		}
	})
}
