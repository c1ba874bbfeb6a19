package transport

import (
	"crypto/x509"
	"sync"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// rootCAs returns the system's roots, or Mozilla's where it has none, and the
// extra ones. Importing x509roots/fallback would do the former, but parses its
// certificates whenever any command starts.
func rootCAs(extra []byte) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil || pool.Equal(x509.NewCertPool()) {
		pool = mozillaRoots().Clone()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}

// mozillaRoots is a constant that is slow to build, so all pools share it.
var mozillaRoots = sync.OnceValue(func() *x509.CertPool {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(cert, root.Constraint)
		}
	}
	return pool
})
