package selector

import (
	"fmt"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestResolve(t *testing.T) {
	tags := []string{"latest", "0.9.0", "1.9.3", "v1.9.10", "1.10.0", "1.10.1", "1.11.0-rc.1", "1.2", "sha-1234"}
	for text, want := range map[string]string{
		"latest":         "1.10.1",
		"previous-patch": "1.10.0",
		"previous-minor": "v1.9.10",
		"previous-major": "0.9.0",
		"1.9.x":          "v1.9.10",
		"v0.x":           "0.9.0",
		"1.11.0-rc.1":    "1.11.0-rc.1",
		"":               "",
		"1.11.x":         "no release is >=1.11.0 <1.12.0, among 9 found [latest, 0.9.0, 1.9.3, v1.9.10, 1.10.0, 1.10.1, 1.11.0-rc.1, 1.2, sha-1234]",
	} {
		got, err := Resolve(text, func(r Range) (string, error) { return r.Newest(tags) })
		if err != nil {
			got = fmt.Sprint(err)
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestNothingComesBeforeZero(t *testing.T) {
	_, err := Resolve(PreviousMajor, func(r Range) (string, error) { return r.Newest([]string{"0.1.0", "0.2.0"}) })
	expect.Error(t, err, "the latest release is 0.2.0, so there is no previous-major")
}
