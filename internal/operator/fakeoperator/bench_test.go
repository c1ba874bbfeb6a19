package fakeoperator

import (
	"crypto/sha256"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/testing/inprocess"
)

// BenchmarkCreate runs the real command against an empty registry. Beside it is
// the least that storing an image of kreg can cost: hashing and copying the binary.
func BenchmarkCreate(b *testing.B) {
	kreg := filepath.Join(b.TempDir(), "kreg")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", kreg, "github.com/kreg-dev/kreg").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.Setenv("KREG_STATE_DIR", b.TempDir())
	var floor time.Duration
	for b.Loop() {
		b.StopTimer()
		address, start := inprocess.Start(b, nil).Client.Address(), time.Now()
		if err := hashAndCopy(kreg, filepath.Join(b.TempDir(), "copy")); err != nil {
			b.Fatal(err)
		}
		floor += time.Since(start)
		b.StartTimer()
		if out, err := exec.Command(kreg, "fake-operator", "create", "--registry", address).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/floor.Seconds(), "x-hash-and-copy")
}

func hashAndCopy(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	defer out.Close()
	if _, err := io.Copy(io.MultiWriter(out, sha256.New()), in); err != nil {
		return err
	}
	return out.Sync()
}
