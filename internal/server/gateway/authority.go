package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/kreg-dev/kreg/internal/server/store"
)

const (
	caFile     = "ca.json"
	caLifetime = 10 * 365 * 24 * time.Hour
	// leafLifetime is within what macOS accepts. A leaf is replaced at half of it.
	leafLifetime = 90 * 24 * time.Hour
	// clockSkew allows for a client in a virtual machine whose clock is behind.
	clockSkew = 48 * time.Hour
	maxLeaves = 1024
)

// storedCA is the content of caFile, in PEM.
type storedCA struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// authority is kreg's CA. It is read or made at its first use.
type authority struct {
	store *store.Store
	log   logrus.FieldLogger

	mu      sync.Mutex
	pem     string
	ca      tls.Certificate
	leafKey *ecdsa.PrivateKey
	leaves  map[string]leaf
}

// leaf is what the gateway shows for one host. The configuration holds the keys by which clients resume sessions.
type leaf struct {
	config  *tls.Config
	renewAt time.Time
}

// CA returns the certificate that a run's clients must trust, in PEM.
func (g *Gateway) CA() (string, error) {
	a := g.authority
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pem != "" {
		return a.pem, nil
	}
	if err := a.load(); err != nil {
		return "", fmt.Errorf("the gateway's CA in %s: %w", a.store.StatePath(caFile), err)
	}
	return a.pem, nil
}

func (a *authority) load() error {
	stored, err := store.ReadState[storedCA](a.store, caFile)
	isMissing := errors.Is(err, store.ErrNotFound)
	if err != nil && !isMissing && !errors.Is(err, store.ErrDamagedState) {
		return err
	}
	if a.use(stored) == nil {
		return nil
	}
	if !isMissing {
		a.log.Warnf("%s is damaged or about to expire; the gateway gets a new CA", a.store.StatePath(caFile))
	}
	stored, err = newCA()
	if err != nil {
		return err
	}
	if err := store.WriteState(a.store, caFile, stored); err != nil {
		return err
	}
	return a.use(stored)
}

func (a *authority) use(stored storedCA) error {
	ca, err := tls.X509KeyPair([]byte(stored.Certificate), []byte(stored.Key))
	if err != nil {
		return err
	}
	if time.Until(ca.Leaf.NotAfter) < leafLifetime {
		return errors.New("the certificate is about to expire")
	}
	a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	a.pem = stored.Certificate
	a.ca = ca
	a.leaves = map[string]leaf{}
	return nil
}

func newCA() (storedCA, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return storedCA{}, err
	}
	template := &x509.Certificate{
		// OpenSSL finds a CA by its name, and a nested run may trust those of two daemons.
		Subject:               pkix.Name{CommonName: "kreg gateway " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockSkew),
		NotAfter:              time.Now().Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return storedCA{}, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return storedCA{}, err
	}
	return storedCA{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
	}, nil
}

// configFor returns how to answer as a host. The CA must have been loaded.
func (a *authority) configFor(host string) (*tls.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found := a.leaves[host]; time.Now().Before(found.renewAt) {
		return found.config, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"kreg gateway"}},
		NotBefore:   time.Now().Add(-clockSkew),
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.ca.Leaf, a.leafKey.Public(), a.ca.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("no certificate can be made for %q: %w", host, err)
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: a.leafKey}},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"http/1.1"},
		// Small first records only help where packets get lost.
		DynamicRecordSizingDisabled: true,
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = leaf{config: config, renewAt: time.Now().Add(leafLifetime / 2)}
	return config, nil
}
