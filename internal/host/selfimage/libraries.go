package selfimage

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"path"
	"strings"
)

const libraryDir = "/usr/lib/kreg"

// sharedLibraries returns what a program needs in order to start, as paths in
// the image to paths on disk. A static program needs nothing. A plain
// `go install` on a machine with a C compiler gives one that needs the C library.
func sharedLibraries(ctx context.Context, program string) (map[string]string, error) {
	loader, err := interpreter(program)
	if err != nil {
		return nil, err
	}
	if loader == "" {
		return map[string]string{}, nil
	}
	// This is what ldd does, with glibc and with musl.
	listing, err := exec.CommandContext(ctx, loader, "--list", program).Output()
	if err != nil {
		return nil, fmt.Errorf("%s is linked dynamically, and %s cannot list its libraries (%w): "+
			"build it with CGO_ENABLED=0", program, loader, err)
	}
	files := map[string]string{loader: loader}
	for line := range strings.Lines(string(listing)) {
		// libc.so.6 => /lib/x86_64-linux-gnu/libc.so.6 (0x00007f…)
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " => ")
		source, _, found := strings.Cut(rest, " (0x")
		if found && path.IsAbs(source) && !path.IsAbs(name) {
			files[path.Join(libraryDir, name)] = source
		}
	}
	return files, nil
}

// interpreter returns the dynamic loader that a program names, or "".
func interpreter(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}
