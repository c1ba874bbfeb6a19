package kube_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kreg-dev/kreg/internal/kube"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestConnectDefaultsOnlyToKind(t *testing.T) {
	const contexts = `
clusters:
- {name: kind-dev, cluster: {server: "https://127.0.0.1:1"}}
- {name: prod, cluster: {server: "https://127.0.0.1:2"}}
contexts:
- {name: kind-dev, context: {cluster: kind-dev, namespace: team}}
- {name: kind-of-prod, context: {cluster: prod}}
- {name: prod, context: {cluster: prod}}
`
	for _, tc := range []struct{ name, file, flag, want, wantErr string }{
		{name: "current is kind's", file: "current-context: kind-dev" + contexts, want: "kind-dev team"},
		{name: "current is not", file: "current-context: prod" + contexts, wantErr: `"prod", is not a kind cluster`},
		{name: "only named like kind's", file: "current-context: kind-of-prod" + contexts, wantErr: "is not a kind cluster"},
		{name: "named", file: "current-context: kind-dev" + contexts, flag: "prod", want: "prod default"},
		{name: "unknown", file: contexts, flag: "dev", wantErr: "one of kind-dev, kind-of-prod, prod"},
		{name: "no current", file: contexts, wantErr: "no current context"},
		{name: "empty", wantErr: "kreg cluster create"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config")
			if err := os.WriteFile(path, []byte(tc.file), 0o600); err != nil {
				t.Fatal(err)
			}
			c, err := kube.Connect(kube.Options{Kubeconfig: path, Context: tc.flag})
			if tc.wantErr != "" {
				expect.Error(t, err, tc.wantErr)
			} else if err != nil {
				t.Fatal(err)
			} else if got := c.Context + " " + c.Namespace; got != tc.want {
				t.Errorf("connected to %q, want %q", got, tc.want)
			}
		})
	}
}
