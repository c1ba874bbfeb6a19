package run

import (
	"bytes"
	"encoding/pem"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/kreg-dev/kreg/internal/base/text"
)

// wgetCAFile matches the line of a wgetrc that names CAs. wget ignores the case,
// the underscores and the hyphens in a name.
var wgetCAFile = regexp.MustCompile(`(?im)^\s*ca[-_]?certificate\s*=\s*(.*\S)`)

// bundle returns every CA that a client may have trusted before, and the run's
// own. The variables replace a client's roots, and hosts that are not proxied or
// only tunnelled still show their real certificates.
func (e environment) bundle(wgetrc string) []byte {
	var paths []string
	for _, name := range caVariables() {
		paths = append(paths, e.user(name))
	}
	for _, match := range wgetCAFile.FindAllStringSubmatch(wgetrc, -1) {
		paths = append(paths, match[1])
	}
	slices.Sort(paths)

	files := [][]byte{[]byte(e.authorities), systemRoots()}
	for _, path := range slices.Compact(paths) {
		// A variable that names no file gave its client no CAs either.
		content, _ := os.ReadFile(path)
		files = append(files, text.Decode(content))
	}
	return mergeCertificates(files)
}

// systemRoots returns this machine's CAs as PEM, or Mozilla's where they are in no file.
func systemRoots() []byte {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt",                  // Fedora
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // RHEL
		"/etc/ssl/ca-bundle.pem",                            // openSUSE
		"/etc/ssl/cert.pem",                                 // macOS
	} {
		if content, err := os.ReadFile(path); err == nil {
			return content
		}
	}
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A file cannot say that trust is limited.
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// mergeCertificates returns each certificate of the PEM files once, and none of their keys.
func mergeCertificates(files [][]byte) []byte {
	var merged bytes.Buffer
	seen := map[string]bool{}
	for _, file := range files {
		for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
			if strings.HasSuffix(block.Type, "CERTIFICATE") && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				merged.Write(pem.EncodeToMemory(block))
			}
		}
	}
	return merged.Bytes()
}
