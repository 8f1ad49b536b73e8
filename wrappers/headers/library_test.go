package headers

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/wrappers"
)

func generate(t *testing.T, source string) wrappers.Table {
	t.Helper()
	generated, err := Generate("libodd.so.1", Unit{Headers: []string{writeHeader(t, t.TempDir(), "odd.h", source)}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := wrappers.ParseTable("odd.tsv", generated.Text()); err != nil {
		t.Fatalf("--wrap would refuse the table: %v", err)
	}
	return generated.Table
}

func names[T wrappers.Named](items []T) string {
	var keys []string
	for _, item := range items {
		keys = append(keys, item.Key())
	}
	return strings.Join(keys, " ")
}

func TestAttributesThatChangeHowValuesTravelLeaveAFunctionOut(t *testing.T) {
	table := generate(t, `
		typedef int __attribute__((mode(DI))) wide;
		enum tiny { A, B } __attribute__((packed));
		typedef struct { enum tiny a, b, c, d; float f; } mixed;
		wide by_mode(void);
		void by_packing(mixed m);
		__attribute__((ms_abi)) long convention_before(long a);
		long convention_after(long a) __attribute__((__ms_abi__));
		_Float16 half(_Float16 h);
		void kept(const mixed *m, const int *i);`)
	if got, want := names(table.Omitted), "by_mode by_packing convention_after convention_before half"; got != want {
		t.Errorf("left out %q, want %q", got, want)
	}
	if kept, _ := table.Function("kept"); len(table.Functions) != 1 || kept.Params[0].Type.Pointee != nil || kept.Params[1].Type.Pointee == nil {
		t.Errorf("want one function, with only its second pointer followed: %+v", table.Functions)
	}
}

func TestOddNamesGiveATableThatCanBeUsed(t *testing.T) {
	table := generate(t, "void clash(int arg2, int); void odd$symbol(void); void odd_parameter(int a$b);")
	if got, want := names(table.Functions), "clash odd_parameter"; got != want {
		t.Errorf("got the functions %q, want %q", got, want)
	}
}

func TestTheBinaryTellsWhichHeadersAreTheLibrarys(t *testing.T) {
	folder := t.TempDir()
	header := writeHeader(t, folder, "api.h", "void dump(FILE *to); void newer(void);")
	binary := filepath.Join(folder, "libodd.so.1")
	if output, err := exec.Command("cc", "-shared", "-o", binary, writeHeader(t, folder, "odd.c", "void dump(void) {}")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	generated, err := Generate(binary, Unit{Headers: []string{"/usr/include/stdio.h", header}})
	if got := names(generated.Functions); err != nil || got != "dump newer" {
		t.Errorf("with stdio.h named first, got the functions %q and the error %v", got, err)
	}
	_, err = Generate(binary, Unit{Headers: []string{writeHeader(t, folder, "other.h", "void unrelated(void);")}})
	if err == nil || !strings.Contains(err.Error(), "declares no function of "+binary) {
		t.Errorf("another library's header gives %v, want an error that names the binary", err)
	}
}
