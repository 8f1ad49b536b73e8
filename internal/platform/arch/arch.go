// Package arch holds what several packages need to know of x86-64 and arm64.
package arch

import (
	"debug/elf"
	"runtime"
)

// Platform is Linux with glibc on one kind of processor.
type Platform struct {
	Name      string
	Machine   elf.Machine
	Loader    string
	Libraries string // where Debian keeps them
}

// Host is the platform that this program was built for.
var Host = map[string]Platform{
	"amd64": {"x86-64", elf.EM_X86_64, "/lib64/ld-linux-x86-64.so.2", "/usr/lib/x86_64-linux-gnu"},
	"arm64": {"arm64", elf.EM_AARCH64, "/lib/ld-linux-aarch64.so.1", "/usr/lib/aarch64-linux-gnu"},
}[runtime.GOARCH]
