package elffile_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpublame/internal/symbols/elffile"
	"gpublame/internal/testkit/fixture"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBiasLeadsFromTheProcessToTheSymbols(t *testing.T) {
	for _, flags := range []string{"-pie -fPIE", "-no-pie", "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000"} {
		program := fixture.Build(t, "gcc", flags+" testdata/where.c")
		output := string(fixture.Run(t, program))
		var inProcess uint64
		_, err := fmt.Sscan(output, &inProcess)
		must(t, err)
		code := fixture.Mappings(output)[0]
		file := fixture.Open(t, program)
		if bias, ok := file.Bias(code.Start, code.Offset); !ok || inProcess-bias != fixture.Addresses(t, program)["main"] {
			t.Errorf("%s: Bias = %#x, %v, with main at %#x", flags, bias, ok, inProcess)
		}
		if _, ok := file.Bias(code.Start, 1<<30); ok {
			t.Errorf("%s: an offset outside the code has a bias", flags)
		}
	}
}

func TestBuildIDNeedsNoSectionHeaders(t *testing.T) {
	const want = "0123456789abcdef"
	image := fixture.Read(t, fixture.Build(t, "gcc", "-Wl,--build-id=0x"+want+" testdata/where.c"))
	for _, size := range []int{len(image), len(image) / 2} {
		file, err := elffile.FromBytes(image[:size])
		must(t, err)
		if got := file.BuildID(); got != want {
			t.Errorf("BuildID of the first %d bytes = %q, want %q", size, got, want)
		}
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	folder := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(folder, "fifo"), 0o600))
	padding := string(make([]byte, 64))
	for name, content := range map[string]string{
		"empty":  "",
		"script": "#!/bin/sh" + padding,
		"i386":   "\x7fELF\x01\x01" + padding,
		"cut":    "\x7fELF\x02\x01" + padding[:50] + "\x09\x00" + padding[:6],
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	for name, want := range map[string]string{
		"missing": "no such file", "fifo": "not a regular file", "empty": "not an ELF file",
		"script": "not an ELF file", "i386": "not a 64-bit", "cut": "cut off",
	} {
		path := filepath.Join(folder, name)
		if _, err := elffile.Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("Open(%s) = %v, want the path and %q", name, err, want)
		}
	}
}

func TestReadsFailOnceTheFileShrinksOrCloses(t *testing.T) {
	program := fixture.Build(t, "gcc", "testdata/where.c")
	shrunk, closed := fixture.Open(t, program), fixture.Open(t, program)
	reads := func(file *elffile.File) bool { return file.Section(".text").At(0).Bytes(4) != nil }
	must(t, closed.Close())
	if !reads(shrunk) || reads(closed) {
		t.Fatalf("an open file reads: %v, a closed one: %v", reads(shrunk), reads(closed))
	}
	must(t, os.Truncate(program, 100))
	if reads(shrunk) {
		t.Error("a section was read from past the end of the file")
	}
}

// withSection returns a file whose section .debug_test holds content.
func withSection(t testing.TB, content []byte, compression string) *elffile.File {
	program := fixture.Build(t, "gcc", "testdata/where.c")
	must(t, os.WriteFile(program+".content", content, 0o600))
	fixture.Run(t, "objcopy", "--add-section", ".debug_test="+program+".content", program)
	if compression == "zstd" && !bytes.Contains(fixture.Run(t, "objcopy", "--help"), []byte("zstd")) {
		t.Skip("objcopy has no zstd")
	}
	fixture.Run(t, "objcopy", "--compress-debug-sections="+compression, program)
	if stored := len(fixture.Read(t, program)); compression != "none" && stored >= len(content) {
		t.Fatalf("%d bytes were compressed to %d", len(content), stored)
	}
	return fixture.Open(t, program)
}

func TestCompressedSectionsReadInAnyOrderAndLeaveNoFile(t *testing.T) {
	for _, compression := range []string{"zlib", "zstd"} {
		for _, size := range []int{1 << 20, 5 << 20} { // in memory, and in a temporary file
			t.Run(fmt.Sprint(compression, size), func(t *testing.T) {
				content := make([]byte, size)
				for i := range content {
					content[i] = byte(i + i>>12)
				}
				file := withSection(t, content, compression)
				temporary := t.TempDir()
				t.Setenv("TMPDIR", temporary)
				section := file.Section(".debug_test")
				for _, offset := range []int{size / 2, 0, size - 100, size / 3} {
					if got := section.At(uint64(offset)).Bytes(100); !bytes.Equal(got, content[offset:][:100]) {
						t.Errorf("bytes at %d = %x, want %x", offset, got, content[offset:][:100])
					}
				}
				if left, _ := os.ReadDir(temporary); len(left) > 0 {
					t.Errorf("left behind: %v", left)
				}
			})
		}
	}
}

func readEverything(t *testing.T, file *elffile.File) {
	if id := file.BuildID(); len(id) > 128 {
		t.Errorf("BuildID has %d digits", len(id))
	}
	file.Bias(0x10000, 0)
	file.Loaded(file.Entry).Peek(16)
	symbols, names := file.Symbols(elf.SHT_SYMTAB)
	for _, section := range []elffile.Section{symbols, names, file.Section(".debug_info"), file.Segment(elf.PT_NOTE)} {
		if got := section.At(0).Peek(4096); uint64(len(got)) > section.Size {
			t.Errorf("read %d bytes from a section of %d", len(got), section.Size)
		}
	}
}

func smallFiles(t testing.TB) []string {
	return []string{fixture.Build(t, "gcc", fixture.Small+"-g -gz testdata/where.c")}
}

func TestDamagedFilesStayInBounds(t *testing.T) {
	fixture.Damage(t, smallFiles(t), readEverything)
}

func FuzzFile(f *testing.F) { fixture.Fuzz(f, smallFiles(f), readEverything) }
