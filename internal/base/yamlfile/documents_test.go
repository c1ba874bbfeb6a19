package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// flatten lists the entries of every document as "key=value@line".
func flatten(text string) (string, error) {
	var listed []string
	for root, err := range Documents([]byte(text)) {
		if err != nil {
			return "", err
		}
		entries, err := Entries(root)
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			listed = append(listed, fmt.Sprintf("%s=%s@%d", entry.Key.Value, entry.Value.Value, entry.Key.Line))
		}
	}
	return strings.Join(listed, " "), nil
}

func TestEntries(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\r\n# note\r\n---\rb: 2":            "a=1@1 b=2@4",
		"a: &x 1\n*x : *x":                       "a=1@1 1=1@1",
		"a: 1\na: 2":                             "a=1@1 a=2@2",
		"<<: {a: 1, b: 1}\na: 2":                 "a=2@2 b=1@1",
		"<<: [{a: 1}, {a: 2, <<: {a: 3, b: 3}}]": "a=1@1 b=3@1",
		`"<<": 1`:                                "<<=1@1",
	} {
		if got, err := flatten(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestSyntaxErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n\n\n\n\tb: 2":                       "line 5: invalid YAML: indented with a tab",
		"a: |\n  x\n  \tcode\nb: 1\nc: 1\nd: e: f": "line 6: invalid YAML: mapping values are not allowed",
		"a:\n\u00a0\u00a0b\n\n\n\nc: 1":            "line 2: invalid YAML: a no-break space",
		"a: 1\nb: {{ .x }}: y":                     "render it first",
		"a: 1\n<<: text":                           "line 2: invalid YAML: << takes a mapping",
		"a: &a\n  b: [*a]":                         "line 2: invalid YAML: aliases refer to themselves",
		"a: caf\xe9 au lait":                       "save the file as UTF-8",
		"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1<<10) + "]": "line 2: invalid YAML: the file expands",
	} {
		_, err := flatten(text)
		if _, ok := errors.AsType[*SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAliasOfAnEarlierDocumentMakesNoCycle(t *testing.T) {
	_, err := decode("&first {port: 1}\n---\n<<: *first\noffline: true")
	if err != nil {
		t.Error(err)
	}
}
