package skiplist

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func overridden(t testing.TB, text string) (*List, []string) {
	t.Helper()
	list := Builtin()
	warnings, err := list.Override("my.txt", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list, warnings
}

func expect(t *testing.T, list *List, want Role, symbols ...string) {
	t.Helper()
	for _, symbol := range symbols {
		if got := list.Role(symbol); got != want {
			t.Errorf("%s is %v, want %v", symbol, got, want)
		}
	}
}

func printed(t testing.TB, list *List) string {
	t.Helper()
	var text strings.Builder
	if n, err := list.WriteTo(&text); err != nil || n != int64(text.Len()) {
		t.Fatalf("WriteTo = %d, %v after writing %d bytes", n, err, text.Len())
	}
	return text.String()
}

func TestLinesSetRoles(t *testing.T) {
	for _, test := range []struct {
		text, symbol string
		want         Role
	}{
		{"cuMemcpyDtoH", "cuMemcpyDtoH_v2_ptds", Skipped},
		{"cuMemcpyDtoH", "cuMemcpyDtoHAsync_v2", Copy},
		{"cuMemcpyDtoH_v2", "cuMemcpyDtoH", Skipped},
		{"cudaLaunchKernel", "__cudaLaunchKernel_ptsz", Skipped},
		{"__cudaLaunchKernel", "cudaLaunchKernel", Skipped},
		{"cudaLaunch*", "__cudaLaunchKernel", Skipped},
		{"cuMem*Async", "cuMemcpyDtoHAsync_v2_ptsz", Skipped},
		{"cuMemcpy[HD]to?", "cuMemcpyHtoD", Skipped},
		{"cuMemsetD*2", "cuMemsetD32", Skipped},
		{"cuMemsetD*2", "cuMemsetD8_v2", Memset},
		{"cuMemcpy*_v2", "cuMemcpyDtoH", Skipped},
		{"*_ptsz", "cuMemFree", Free},
		{"!cuCtxGetDevice", "cuCtxGetDevice", Flagged},
		{"*\n!cuLaunch*", "cuLaunchKernel", Launch},
		{"*\n!cuLaunch*", "cuMemFree", Skipped},
		{"cuMemGetInfo = sync\n!cuMemGetInfo", "cuMemGetInfo", Sync},
		{"!cuMemFree\ncuMemFree", "cuMemFree", Skipped},
		{"cuMemFree = flagged", "cuMemFree", Flagged},
		{"cuMemFree=Release", "cuMemFree", Release},
		{"cuMemGetInfo = skipped", "cuMemGetInfo", Skipped},
		{"# cuMemFree", "cuMemFree", Free},
		{"cuMemFree # = sync", "cuMemFree", Skipped},
		{"!*", "cuNotInTheTables", Skipped},
	} {
		if list, _ := overridden(t, test.text); list.Role(test.symbol) != test.want {
			t.Errorf("after %q, %s is %v, want %v", test.text, test.symbol, list.Role(test.symbol), test.want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string][]string{
		"cuMemGetInfo\n!cuCtxGetDevice\n!cuInit\ncuCtxGetCurrent": nil,
		"cuMemFree\n!cuMemFree":                                   nil,
		"cuMemFree = skipped anyway":                              nil,
		"cuMemFree = release":                                     nil,
		"\ncudaDeviceSynchronise\n!CUMEMFREE_v2\ncuMemcopy* = copy": {
			"my.txt:2: cudaDeviceSynchronise matches no CUDA function; the nearest name is cudaDeviceSynchronize",
			"my.txt:3: CUMEMFREE_v2 matches no CUDA function; the nearest name is cuMemFree",
			"my.txt:4: cuMemcopy* matches no CUDA function; the nearest name is cuMemcpy",
		},
		"cuMemset*\ncudaFree = flagged": {
			"my.txt:1: blame depends on cuMemsetD16, cuMemsetD16Async, cuMemsetD2D16 and 9 more, now skipped; " +
				`waits may be missed or blamed wrongly (if that is meant, write "cuMemset* = skipped anyway")`,
			"my.txt:2: blame depends on cudaFree, now flagged; " +
				`waits may be missed or blamed wrongly (if that is meant, write "cudaFree = flagged anyway")`,
		},
	} {
		if _, got := overridden(t, text); !slices.Equal(got, want) {
			t.Errorf("%q warns\n%q, want\n%q", text, got, want)
		}
	}
}

func TestMalformedLineIsAnErrorAndChangesNothing(t *testing.T) {
	for line, want := range map[string]string{
		"cuMemFree cuMemAlloc":   `"cuMemFree cuMemAlloc" is not one function name`,
		"cuMemFree()":            `"cuMemFree()" is not one function name`,
		"!!cuMemFree":            `"!cuMemFree" is not one function name`,
		"\x7fELF\x00":            "is not one function name",
		"!":                      "name is missing",
		"= sync":                 "name is missing",
		"cuMemFree =":            "expected one role",
		"cuMemFree = sync = b":   "expected one role",
		"cuMemFree = sync free":  "expected one role",
		"cuMemFree = synch":      `unknown role "synch"; use one of skipped, flagged, init`,
		"!cuMemFree = sync":      "not both",
		"cuMem[Free":             "not a valid glob",
		"x*[":                    "not a valid glob",
		strings.Repeat("a", 201): "longer than 200",
	} {
		list := Builtin()
		_, err := list.Override("my.txt", strings.NewReader("cuInit\r\n\r\n"+line))
		if err == nil || !strings.HasPrefix(err.Error(), "my.txt:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want my.txt:3 and %q", line, err, want)
		}
		expect(t, list, Init, "cuInit")
	}
}

func TestUnreadableOrHugeFileIsAnError(t *testing.T) {
	for want, r := range map[string]io.Reader{
		"my.txt: bad disk":                        iotest.ErrReader(errors.New("bad disk")),
		"my.txt: a skip list holds at most 1 MiB": strings.NewReader(strings.Repeat("\n", maxFileBytes+1)),
	} {
		if _, err := Builtin().Override("my.txt", r); err == nil || err.Error() != want {
			t.Errorf("Override = %v, want %s", err, want)
		}
	}
}

func TestUntidyFilesReadLikeACleanOne(t *testing.T) {
	const clean = "cuMemFree\n# naïve\n!cuCtxGetDevice\ncuMemGetInfo = sync # why\ncuTypo\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want, wantWarnings := overridden(t, clean)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\ufeff" + clean,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"Latin-1 comment":  strings.ReplaceAll(clean, "ï", "\xef"),
		"no final newline": strings.TrimSpace(clean),
		"tabs":             strings.NewReplacer(" ", "\t", "\n", "\t\n\t").Replace(clean),
		"stray spaces":     strings.NewReplacer("!", " ! ", "\n", "  \n ").Replace(clean),
		"special spaces":   strings.NewReplacer(" ", "\u00a0", "\n", "\u200b\u00a0\n\ufeff").Replace(clean),
	} {
		if got, warnings := overridden(t, text); printed(t, got) != printed(t, want) || !slices.Equal(warnings, wantWarnings) {
			t.Errorf("%s reads differently; its warnings are %q, want %q", name, warnings, wantWarnings)
		}
	}
}

func TestPrintedListCanBeEdited(t *testing.T) {
	list, warnings := overridden(t, strings.Replace(printed(t, Builtin()), "\ncuMemFree = free\n", "\ncuMemFree = skipped\n", 1))
	expect(t, list, Skipped, "cuMemFree")
	if len(warnings) != 1 {
		t.Errorf("warnings = %q, want one about cuMemFree", warnings)
	}
}

// FuzzOverride checks that whatever list results, its printed form restores it silently.
func FuzzOverride(f *testing.F) {
	for _, seed := range []string{"", "*", "!*", "cuda* = sync", "cuMem[A-F]*\r\n!cuMemFree_v2 # x\rcuInit = flagged", "\xff\xfe*\x00", "a = b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list := Builtin()
		if _, err := list.Override("my.txt", strings.NewReader(text)); err != nil {
			if !strings.HasPrefix(err.Error(), "my.txt:") {
				t.Errorf("the error %q does not name the file", err)
			}
			return
		}
		again, warnings := overridden(t, printed(t, list))
		if len(warnings) > 0 {
			t.Errorf("the printed list warns %q", warnings)
		}
		for name, function := range list.functions {
			expect(t, again, function.current, name)
		}
	})
}

func BenchmarkOverride(b *testing.B) {
	for name, text := range map[string]string{
		"printed":     printed(b, Builtin()),
		"1000globs":   strings.Repeat("*Async\n", 1000),
		"1000unknown": strings.Repeat("cublasSgemmStridedBatched\n", 1000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				overridden(b, text)
			}
		})
	}
}
