package run

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/kreg-dev/kreg/internal/base/text"
)

// caVariables name a file of CA certificates, each to its own clients.
func caVariables() []string {
	return []string{
		"SSL_CERT_FILE", // Go, OpenSSL
		"CURL_CA_BUNDLE",
		"GIT_SSL_CAINFO",
		"REQUESTS_CA_BUNDLE",
		"PIP_CERT",
		"NODE_EXTRA_CA_CERTS",
	}
}

// environment is what sends a run's clients through the gateway.
type environment struct {
	// user returns a variable as it is outside any run.
	user  func(name string) string
	proxy *url.URL
	// unproxied are the hosts and subnets that clients reach by themselves.
	unproxied []string
	// authorities are PEM certificates to trust beside the system's and the user's.
	authorities string
}

// write puts the files that the variables name into dir, and returns the variables.
func (e environment) write(dir string) (map[string]override, error) {
	wgetrc := e.userWgetrc()
	bundle := filepath.Join(dir, "ca-bundle.pem")
	if err := os.WriteFile(bundle, e.bundle(wgetrc), 0o600); err != nil {
		return nil, err
	}
	// wget has no variable for CAs. Its settings outrank its variables, and the last of a name holds.
	wgetrc += fmt.Sprintf("\nca_certificate = %s\nuse_proxy = on\nhttp_proxy = %s\nhttps_proxy = %[2]s\n", bundle, e.proxy)
	wgetrcPath := filepath.Join(dir, "wgetrc")
	if err := os.WriteFile(wgetrcPath, []byte(wgetrc), 0o600); err != nil {
		return nil, err
	}

	variables := map[string]override{}
	set := func(value string, names ...string) {
		for _, name := range names {
			variables[name] = override{Run: value, User: e.user(name)}
		}
	}
	set(e.proxy.String(), "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy")
	set(e.noProxy(), "NO_PROXY", "no_proxy")
	set(bundle, caVariables()...)
	set(wgetrcPath, "WGETRC")
	set("1", "NODE_USE_ENV_PROXY")
	// Otherwise git first asks the proxy without credentials, to learn its method.
	set("basic", "GIT_HTTP_PROXY_AUTHMETHOD")
	return variables, nil
}

// noProxy keeps the user's entries from both spellings, since clients differ in which they prefer.
func (e environment) noProxy() string {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	own := strings.FieldsFunc(e.user("NO_PROXY")+","+e.user("no_proxy"), isSeparator)
	// Not every client knows subnets, or that .localhost is loopback.
	loopback := []string{"localhost", ".localhost", "127.0.0.1", "127.0.0.0/8", "::1", "0.0.0.0"}
	var entries []string
	for _, entry := range slices.Concat(own, loopback, e.unproxied) {
		// A lone * says that the user has no proxy to use. Kept, it would switch the run off.
		if entry != "*" && entry != "" && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ",")
}

// userWgetrc returns the settings that wget would read without the run.
func (e environment) userWgetrc() string {
	path := e.user("WGETRC")
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, ".wgetrc")
	}
	content, _ := os.ReadFile(path) // Most users have none.
	return string(text.Decode(content))
}
