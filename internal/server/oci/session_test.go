package oci

import (
	"errors"
	"testing"
	"time"

	"github.com/kreg-dev/kreg/internal/server/store"
)

func TestAbandonedUploadSaysWhy(t *testing.T) {
	all := newSessions(time.Hour)
	s, err := all.open("app", &store.Writer{})
	if err != nil {
		t.Fatal(err)
	}
	all.put(s)
	full := errors.New("the disk is full")
	all.abandon("app", full)
	if _, err := all.take("app", s.id); !errors.Is(err, full) {
		t.Errorf("the next request of the upload gets %v", err)
	}
}
