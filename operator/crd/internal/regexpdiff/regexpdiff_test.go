package regexpdiff

import (
	"errors"
	"regexp"
	"testing"
)

// TestAgreesWithRegexp checks every pair against the regexp package: an
// example must be real, and with none, no short string may tell the two apart.
func TestAgreesWithRegexp(t *testing.T) {
	patterns := []string{
		``, `a`, `^a`, `a$`, `^a*$`, `^[ab]*$`, `^(ab)+$`, `^.{0,2}$`, `(?s)^.*$`, `^.*$`, `(?i)^a+$`, `\ba\b`, `(?m)^a$`,
		`^[^a]+$`, `^\pL+$`, `^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`, `^[a-z]{1,63}$`, `a|b`, `^$`, `[^\s\S]`,
	}
	texts := []string{""}
	for i := 0; len(texts[i]) < 3; i++ {
		for _, r := range "abA0-\n" {
			texts = append(texts, texts[i]+string(r))
		}
	}
	for _, a := range patterns {
		for _, b := range patterns {
			first, second := regexp.MustCompile(a), regexp.MustCompile(b)
			differs := func(s string) bool { return first.MatchString(s) && !second.MatchString(s) }
			example, found, err := Example(a, b)
			if err != nil || found && !differs(example) {
				t.Errorf("Example(%q, %q) = %q, %v", a, b, example, err)
			}
			for _, s := range texts {
				if !found && differs(s) {
					t.Errorf("Example(%q, %q) missed %q", a, b, s)
				}
			}
		}
	}
}

func TestGivesUp(t *testing.T) {
	if _, _, err := Example(`a[ab]{30}$`, `[ab]{31}$`); !errors.Is(err, ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}
