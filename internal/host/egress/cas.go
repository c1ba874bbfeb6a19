package egress

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/kreg-dev/kreg/internal/base/text"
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

// ReadCertificates returns as PEM the certificates in a PEM or DER file, and not
// the key that it may hold as well.
func ReadCertificates(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	certificates := encodeCertificate(data)
	for block, rest := pem.Decode(text.Decode(data)); block != nil; block, rest = pem.Decode(rest) {
		certificates += encodeCertificate(block.Bytes)
	}
	if certificates == "" {
		return "", fmt.Errorf("%s holds no certificate; give a PEM or DER file", path)
	}
	return certificates, nil
}

// encodeCertificate returns der as PEM, or "" if it is no certificate.
func encodeCertificate(der []byte) string {
	if _, err := x509.ParseCertificate(der); err != nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
