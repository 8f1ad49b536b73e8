package harness

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"gpublame/internal/platform/arch"
	"gpublame/internal/testkit/fixture"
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
		// The kernel keeps this much below the main stack free, and the library counts on that.
		c.With("QEMU_LD_PREFIX="+fixture.ARM64Root, "QEMU_STACK_SIZE=256M")
		c.emulated = true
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

// hideEmulator undoes two effects of qemu's own. Its loader complains of a library that is not meant
// for it, and blocked threads show its functions, so that the program's become namesakes.
func hideEmulator(result *Result) {
	result.Stderr = loaderComplaint.ReplaceAllString(result.Stderr, "")
	if result.Profile == nil {
		return
	}
	for _, function := range result.Profile.Function {
		function.Name = namesake.ReplaceAllString(function.Name, "$1")
	}
}

var (
	loaderComplaint = regexp.MustCompile(`ERROR: ld.so: .* cannot be preloaded \(cannot open shared object file\): ignored.\n`)
	namesake        = regexp.MustCompile(`^(main|_start|__libc_start_main) \(.*\)$`)
)
