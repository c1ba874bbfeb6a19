package resident

import (
	"fmt"
	"testing"

	"github.com/kreg-dev/kreg/internal/testing/expect"
)

func TestOnlyUnchangedPagesOfFilesAreUnmapped(t *testing.T) {
	var smaps string
	for _, m := range []struct {
		header          string
		anonymous, swap int
	}{
		{header: "1000-2000 r-xp 00000000 fe:00 12 /usr/bin/kreg"},
		{header: "2000-3000 r--p 00001000 fe:00 12 /usr/bin/kreg", anonymous: 4},
		{header: "3000-4000 r--p 00002000 fe:00 12 /usr/bin/kreg", swap: 4},
		{header: "4000-5000 rw-p 00003000 fe:00 12 /usr/bin/kreg"},
		{header: "5000-6000 ---p 00000000 00:00 0"},
		{header: "6000-7000 r-xp 00000000 00:00 0 [vdso]"},
	} {
		smaps += fmt.Sprintf("%s\nRss: 4 kB\nAnonymous: %d kB\nSwap: %d kB\nVmFlags: rd mr\n", m.header, m.anonymous, m.swap)
	}
	expect.Equal(t, "mappings", fmt.Sprintf("%x", cleanMappings(smaps)), "[{1000 2000}]")
}
