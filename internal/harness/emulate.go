package harness

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"gpublame/internal/arch"
	"gpublame/internal/elffile/fixture"
)

// emulate puts qemu before each word of the command that names an arm64 program, on another
// processor. With CC naming a cross compiler, that lets the usual tests try the arm64 port.
func (c *Command) emulate() {
	if arch.Host.Machine == elf.EM_AARCH64 {
		return
	}
	for i, word := range slices.Backward(slices.Clone(c.Args)) {
		if !filepath.IsAbs(word) || !isARM64Program(word) {
			continue
		}
		emulator, err := exec.LookPath(fixture.Emulator)
		if err != nil {
			c.t.Skipf("%s is not installed", fixture.Emulator)
		}
		if c.Args = slices.Insert(c.Args, i, emulator); i == 0 {
			c.Path = emulator
		}
		c.With("QEMU_LD_PREFIX=" + fixture.ARM64Root)
	}
}

func isARM64Program(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return file.Machine == elf.EM_AARCH64 && (file.Type == elf.ET_EXEC || file.Section(".interp") != nil)
}
