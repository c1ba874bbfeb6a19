package egress

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/kreg-dev/kreg/internal/project"
)

func readCAs(p *project.Project) (string, error) {
	var all string
	for _, name := range p.CAFiles {
		certificates, err := ReadCertificates(p.Path(name))
		if err != nil {
			return "", fmt.Errorf("caFiles in %s: %w", project.ConfigFile, err)
		}
		all += certificates
	}
	return all, nil
}

func pemCertificates(data []byte) (all []byte) {
	add := func(der []byte) {
		if _, err := x509.ParseCertificate(der); err == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
		}
	}
	add(data)
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		add(block.Bytes)
	}
	return all
}

// ReadCertificates returns as PEM the certificates in a PEM or DER file, and not
// the key that it may hold as well.
func ReadCertificates(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	certificates := pemCertificates(data)
	if len(certificates) == 0 {
		return "", fmt.Errorf("%s holds no certificate; give a PEM or DER file", path)
	}
	return string(certificates), nil
}
