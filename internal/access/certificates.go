package access

import (
	"fmt"
	"os"
)

// ReadCertificates returns as PEM the certificates in a PEM or DER file.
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
