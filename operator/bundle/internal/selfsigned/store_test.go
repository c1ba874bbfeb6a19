package selfsigned

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const host = "svc.ns.svc"

func issue(t *testing.T, s Store, now time.Time) Certificate {
	t.Helper()
	c, err := s.Certificate("svc", "svc", []string{host}, now)
	if err != nil {
		t.Error(err)
	}
	return c
}

func verify(t *testing.T, c Certificate, ca []byte, now time.Time) {
	t.Helper()
	pair, err := tls.X509KeyPair(c.Cert, c.Key)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now}); err != nil {
		t.Error(err)
	}
}

func TestRenewalNeverBreaksTheRunningServer(t *testing.T) {
	store, now := Store{t.TempDir()}, time.Now()
	current := issue(t, store, now)
	certs, cas := 0, 0
	for range 11 * 365 / 20 {
		now = now.Add(20 * day)
		next := issue(t, store, now)
		verify(t, current, next.CA, now)
		verify(t, next, current.CA, now)
		if !bytes.Equal(next.Cert, current.Cert) {
			certs++
		}
		if !bytes.Equal(next.CA, current.CA) {
			cas++
		}
		current = next
	}
	if certs != 5 || cas != 1 {
		t.Errorf("in 11 years the certificate was renewed %d times and the CA %d, want 5 and 1", certs, cas)
	}
}

func TestConcurrentRunsAgree(t *testing.T) {
	store := Store{filepath.Join(t.TempDir(), "certs")}
	got := make([]Certificate, 8)
	var runs sync.WaitGroup
	for i := range got {
		runs.Go(func() { got[i] = issue(t, store, time.Now()) })
	}
	runs.Wait()
	for _, c := range got {
		if !bytes.Equal(c.Key, got[0].Key) || !bytes.Equal(c.CA, got[0].CA) {
			t.Fatal("two runs got different keys")
		}
	}
	info, err := os.Stat(filepath.Join(store.Dir, "svc", "ca.pem"))
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key file is %v, %v", info, err)
	}
}

func TestLostCAGivesAMatchingCertificate(t *testing.T) {
	store, now := Store{t.TempDir()}, time.Now()
	issue(t, store, now)
	if err := os.Remove(filepath.Join(store.Dir, "svc", "ca.pem")); err != nil {
		t.Fatal(err)
	}
	c := issue(t, store, now)
	verify(t, c, c.CA, now)
}

func TestUnknownFilesAreRefusedAndKept(t *testing.T) {
	for name, want := range map[string]string{versionFile: `format version "2"`, "svc/ca.pem": "restore the file"} {
		store := Store{t.TempDir()}
		issue(t, store, time.Now())
		file := filepath.Join(store.Dir, name)
		if err := os.WriteFile(file, []byte("2"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := store.Certificate("svc", "svc", []string{host}, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if data, _ := os.ReadFile(file); string(data) != "2" {
			t.Errorf("%s was overwritten", name)
		}
	}
}
