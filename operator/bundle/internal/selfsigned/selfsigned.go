// Package selfsigned makes serving certificates, each under a CA of its own,
// and can keep them in a directory.
package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"time"
)

const (
	day          = 24 * time.Hour
	caLifetime   = 3650 * day
	certLifetime = 730 * day
	renewBefore  = 30 * day
	// backdate allows for a cluster whose clock is behind, as in a VM after sleep.
	backdate = day
)

// Certificate is a serving certificate, its key and its CA, in PEM.
type Certificate struct{ Cert, Key, CA []byte }

// pair is a certificate and its key. The zero value is one not made yet.
type pair struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func (p pair) fresh(now time.Time) bool {
	return p.cert != nil && !now.Before(p.cert.NotBefore) && now.Add(renewBefore).Before(p.cert.NotAfter)
}

// renewCA keeps the key and the subject, so that pods which still serve the old
// certificate are trusted until they restart.
func renewCA(ca pair, now time.Time) (pair, error) {
	if ca.fresh(now) {
		return ca, nil
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "kreg self-signed CA"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(caLifetime),
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	return sign(template, ca.key, pair{})
}

func (p pair) serves(hosts []string, ca pair) bool {
	return slices.Equal(p.cert.DNSNames, hosts) && p.cert.CheckSignatureFrom(ca.cert) == nil
}

func renewServing(serving, ca pair, commonName string, hosts []string, now time.Time) (pair, error) {
	if serving.fresh(now) && serving.serves(hosts, ca) {
		return serving, nil
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		DNSNames:              hosts,
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(certLifetime),
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	return sign(template, nil, ca)
}

// sign certifies key, or a new one if it is nil. With no issuer the certificate
// signs itself.
func sign(template *x509.Certificate, key *ecdsa.PrivateKey, issuer pair) (pair, error) {
	if key == nil {
		generated, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return pair{}, err
		}
		key = generated
	}
	if issuer.cert == nil {
		issuer = pair{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return pair{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return pair{}, err
	}
	return pair{cert, key}, nil
}

func (p pair) certPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.cert.Raw})
}

func (p pair) keyPEM() ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(p.key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}
