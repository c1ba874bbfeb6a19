package run

import (
	"bytes"
	"encoding/pem"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kreg-dev/kreg/internal/host/statedir"
	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func block(kind, content string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
}

func TestEnvironmentKeepsTheUsersOwn(t *testing.T) {
	home := t.TempDir()
	path := func(name string) string { return filepath.Join(home, name) }
	expect.Files(t, home, map[string]string{
		"go.pem":   "\ufeff" + strings.ReplaceAll(block("CERTIFICATE", "for go"), "\n", "\r\n"),
		"node.pem": block("CERTIFICATE", "for node") + block("PRIVATE KEY", "secret") + block("CERTIFICATE", "for go"),
		"wget.pem": block("CERTIFICATE", "for wget"),
		"wgetrc":   "tries = 7\r\nCA-Certificate = " + path("wget.pem") + "\r\nhttps_proxy = http://corp.test",
	})
	user := map[string]string{
		"SSL_CERT_FILE": path("go.pem"), "NODE_EXTRA_CA_CERTS": path("node.pem"), "GIT_SSL_CAINFO": path("gone.pem"),
		"WGETRC": path("wgetrc"), "HTTPS_PROXY": "http://corp.test", "NO_PROXY": "a.test, localhost,*", "no_proxy": "b.test",
	}
	e := environment{
		user:        func(name string) string { return user[name] },
		proxy:       expect.Must(url.Parse("http://id:secret@127.0.0.1:5001")),
		unproxied:   []string{"", "172.18.0.0/16"},
		authorities: block("CERTIFICATE", "the gateway"),
	}
	variables := expect.Must(e.write(t.TempDir()))

	expect.Equal(t, "HTTPS_PROXY", variables["HTTPS_PROXY"], override{Run: e.proxy.String(), User: "http://corp.test"})
	expect.Equal(t, "no_proxy", variables["no_proxy"].Run, "a.test,localhost,b.test,.localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0,172.18.0.0/16")
	bundlePath := variables["CURL_CA_BUNDLE"].Run
	bundle := string(expect.Must(os.ReadFile(bundlePath)))
	for _, content := range []string{"the gateway", "for go", "for node", "for wget"} {
		expect.Equal(t, "copies of the CA "+content, strings.Count(bundle, block("CERTIFICATE", content)), 1)
	}
	first, _ := pem.Decode(systemRoots())
	expect.Contains(t, bundle, string(pem.EncodeToMemory(first)))
	expect.Equal(t, "a key in the bundle", strings.Contains(bundle, "PRIVATE KEY"), false)

	wgetrc := expect.Must(os.ReadFile(variables["WGETRC"].Run))
	own, added, _ := bytes.Cut(wgetrc, []byte("http://corp.test\n"))
	expect.Contains(t, string(own), "tries = 7")
	expect.Contains(t, string(added), "ca_certificate = "+bundlePath+"\n", "https_proxy = "+e.proxy.String()+"\n")
}

func TestKregInsideARunGetsTheUsersEnvironment(t *testing.T) {
	outer := Enclosing{ID: "1", Offline: true, Variables: map[string]override{
		"HTTPS_PROXY":   {Run: "http://gateway", User: "http://corp.test"},
		"SSL_CERT_FILE": {Run: "/bundle"},
		"NO_PROXY":      {Run: "localhost"},
	}}
	for _, variable := range outer.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv("NO_PROXY", "set.by.the.suite")

	found := FindEnclosing()
	expect.Equal(t, "the enclosing run", found, outer)
	expect.OK(t, found.RestoreEnvironment())
	expect.Equal(t, "HTTPS_PROXY", os.Getenv("HTTPS_PROXY"), "http://corp.test")
	expect.Equal(t, "NO_PROXY", os.Getenv("NO_PROXY"), "set.by.the.suite")
	_, isSet := os.LookupEnv("SSL_CERT_FILE")
	expect.Equal(t, "SSL_CERT_FILE is set", isSet, false)
}

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	state := statedir.Dir(t.TempDir())
	live := expect.Must(newScratch(t.Context(), state))
	killed := expect.Must(newScratch(t.Context(), state))
	expect.OK(t, killed.lock.Unlock())
	expect.Must(newScratch(t.Context(), state)).remove()

	left := expect.Must(filepath.Glob(filepath.Join(string(state), "runs", "*")))
	expect.Equal(t, "the folders", left, []string{live.dir})
	live.remove()
}

func TestAPIServersOfEveryReadableKubeconfig(t *testing.T) {
	dir := expect.Files(t, t.TempDir(), map[string]string{
		"broken": "{",
		"good":   `{kind: Config, apiVersion: v1, clusters: [{name: a, cluster: {server: "https://docker:6443"}}, {name: b, cluster: {server: "https://[fd00::1]:443"}}]}`,
	})
	t.Setenv("KUBECONFIG", filepath.Join(dir, "broken")+string(os.PathListSeparator)+filepath.Join(dir, "good"))
	expect.Equal(t, "the hosts", APIServers(), []string{"docker", "fd00::1"})
}
