package access

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"github.com/kreg-dev/kreg/internal/project"
)

// readCAs keeps only the certificates, since a file may hold a key as well.
func readCAs(p *project.Project) (string, error) {
	var all []byte
	for _, name := range p.CAFiles {
		data, err := os.ReadFile(p.Path(name))
		if err != nil {
			return "", fmt.Errorf("caFiles in %s: %w", project.ConfigFile, err)
		}
		certificates := pemCertificates(data)
		if len(certificates) == 0 {
			return "", fmt.Errorf("caFiles in %s: %s holds no certificate; give a PEM or DER file", project.ConfigFile, name)
		}
		all = append(all, certificates...)
	}
	return string(all), nil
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
