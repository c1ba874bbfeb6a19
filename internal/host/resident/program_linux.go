package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the program's pages. Start-up touches some of every library, and the
// kernel maps their neighbours too. Those that the daemon needs come back from the page cache.
func unmapProgram() {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	for _, m := range cleanMappings(string(smaps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // It is only advice.
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns the read-only mappings of files that have no page of their own.
// One that has, as after relocation or under a debugger, would lose its changes.
func cleanMappings(smaps string) []mapping {
	var clean []mapping
	var current mapping
	isCandidate := false
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		name := fields[0]
		switch {
		case !strings.HasSuffix(name, ":"):
			_, err := fmt.Sscanf(name, "%x-%x", &current.start, &current.end)
			isFile := len(fields) > 5 && strings.HasPrefix(fields[5], "/")
			isCandidate = err == nil && isFile && !strings.Contains(fields[1], "w")
		case name == "Anonymous:" || name == "Swap:":
			isCandidate = isCandidate && fields[1] == "0"
			if name == "Swap:" && isCandidate { // It is the later of the two.
				clean = append(clean, current)
			}
		}
	}
	return clean
}
