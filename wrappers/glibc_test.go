package wrappers_test

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// A build takes the newest version of each symbol that its own glibc has, so what
// matters is that an old one has some version.
func TestTheLibraryNeedsNothingThatAnOldGlibcLacks(t *testing.T) {
	harness.SkipSanitized(t, "is a library more")
	const oldestMinor = 28
	isOld := func(version string) bool {
		var minor int
		_, err := fmt.Sscanf(version, "GLIBC_2.%d", &minor)
		return err == nil && minor <= oldestMinor
	}
	libc := exports(t, openELF(t, strings.TrimSpace(harness.Bare(t, "cc", "-print-file-name=libc.so.6").Succeed().Stdout)))
	_, library := builtLibrary(t)
	imported, err := library.ImportedSymbols()
	if err != nil || len(imported) == 0 {
		t.Fatal("no imports:", err)
	}
	for _, symbol := range imported {
		// Newer headers redirect strtol and its kin to these names.
		name := strings.TrimPrefix(symbol.Name, "__isoc23_")
		if !isOld(symbol.Version) && !slices.ContainsFunc(libc, func(s elf.Symbol) bool { return s.Name == name && isOld(s.Version) }) {
			t.Errorf("the library imports %s, which glibc 2.%d lacks", name, oldestMinor)
		}
	}
}
