package crdcheck

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/host/program"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

// crdOf returns a CRD whose spec has the given string fields, the first on line 19.
func crdOf(kind, group string, fields ...string) string {
	text := fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
`, strings.ToLower(kind), kind, group)
	for _, field := range fields {
		text += "              " + field + ": {type: string}\n"
	}
	return text
}

func widgetCRD(fields ...string) string { return crdOf("Widget", "x.io", fields...) }

const (
	widget      = "{apiVersion: x.io/v1, kind: Widget, metadata: {name: w, namespace: shop}, spec: {b: x}}\n"
	fieldGone   = "breaking: widgets.x.io v1 spec.b: field removed: string -> (none) [field-removed]\n"
	objectLoses = "breaking: widgets.x.io v1 shop/w spec.b: loses this field [object-pruned]\n"
	chartYAML   = "{apiVersion: v2, name: c, version: 1.0.0}"
)

// inDir makes a folder of files the working directory, in which git knows
// nothing of the user's repositories or settings.
func inDir(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CEILING_DIRECTORIES", os.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(t.TempDir(), "gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	expect.Files(t, ".", files)
}

// check returns the text of a run and what it logged, or its error.
func check(t *testing.T, opts Options, releases ...string) string {
	t.Helper()
	var out bytes.Buffer
	log := logrus.New()
	log.SetOutput(&out)
	log.SetFormatter(&logrus.TextFormatter{DisableTimestamp: true, DisableQuote: true})
	opts.Releases, opts.Log = releases, log
	result, err := Run(t.Context(), opts)
	if err != nil {
		return "error: " + err.Error()
	}
	result.WriteText(&out)
	return filepath.ToSlash(out.String())
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := program.Output(t.Context(), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}
