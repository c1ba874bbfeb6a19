package selfsigned

import (
	"crypto/ecdsa"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

const (
	formatVersion = "1"
	versionFile   = "kreg-certs.version"
	lockFile      = ".kreg-certs.lock"
)

// Store keeps certificates below Dir. With no Dir, each one is new.
type Store struct{ Dir string }

// Certificate returns the certificate kept under name, a relative path. It
// makes or renews one that is missing, near expiry or for other hosts.
func (s Store) Certificate(name, commonName string, hosts []string, now time.Time) (Certificate, error) {
	if s.Dir != "" {
		unlock, err := s.open()
		if err != nil {
			return Certificate{}, err
		}
		defer unlock()
	}
	ca, err := s.update(filepath.Join(name, "ca.pem"), func(old pair) (pair, error) { return renewCA(old, now) })
	if err != nil {
		return Certificate{}, err
	}
	serving, err := s.update(filepath.Join(name, "tls.pem"), func(old pair) (pair, error) {
		return renewServing(old, ca, commonName, hosts, now)
	})
	if err != nil {
		return Certificate{}, err
	}
	key, err := serving.keyPEM()
	if err != nil {
		return Certificate{}, err
	}
	return Certificate{Cert: serving.certPEM(), Key: key, CA: ca.certPEM()}, nil
}

// open locks the directory, so that conversions that run together agree on a CA.
func (s Store) open() (unlock func(), err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.Dir, lockFile))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", s.Dir, err)
	}
	unlock = func() { _ = lock.Unlock() }
	if err := s.checkVersion(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (s Store) checkVersion() error {
	file := filepath.Join(s.Dir, versionFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return replaceFile(file, []byte(formatVersion+"\n"))
	}
	if err != nil {
		return err
	}
	if version := strings.TrimSpace(string(data)); version != formatVersion {
		return fmt.Errorf("%s has format version %q, and this kreg knows %s; upgrade kreg or use another directory",
			s.Dir, version, formatVersion)
	}
	return nil
}

// update passes a file's pair through renew, and saves it if it changed. The
// certificate and the key share a file so that they are replaced together.
func (s Store) update(name string, renew func(pair) (pair, error)) (pair, error) {
	if s.Dir == "" {
		return renew(pair{})
	}
	file := filepath.Join(s.Dir, name)
	old, err := load(file)
	if err != nil {
		return pair{}, err
	}
	current, err := renew(old)
	if err != nil {
		return pair{}, err
	}
	if current == old {
		return current, nil
	}
	key, err := current.keyPEM()
	if err != nil {
		return pair{}, err
	}
	if err := replaceFile(file, append(current.certPEM(), key...)); err != nil {
		return pair{}, err
	}
	return current, nil
}

func load(file string) (pair, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return pair{}, nil
	}
	if err != nil {
		return pair{}, err
	}
	parsed, err := tls.X509KeyPair(data, data)
	key, ok := parsed.PrivateKey.(*ecdsa.PrivateKey)
	if err != nil || !ok || parsed.Leaf == nil {
		return pair{}, fmt.Errorf("%s does not hold a certificate and its ECDSA key; "+
			"restore the file, or delete it to get new ones", file)
	}
	return pair{parsed.Leaf, key}, nil
}

func replaceFile(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, data, 0o600)
}
