package headers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/wrappers"
)

func writeHeader(t *testing.T, folder, name, source string) string {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("reading headers needs a C compiler")
	}
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(source+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func parse(t *testing.T, source string, defines ...string) Library {
	t.Helper()
	library, err := Parse(Unit{Headers: []string{writeHeader(t, t.TempDir(), "lib.h", source)}, Defines: defines})
	if err != nil {
		t.Fatal(err)
	}
	return library
}

// expect compares a library with the lines of its table, with spaces for tabs.
func expect(t *testing.T, library Library, want ...string) {
	t.Helper()
	table := wrappers.Table{Name: "t", Functions: library.Functions, Structs: library.Structs, Enums: library.Enums}
	_, records, _ := strings.Cut(table.Text(), "\ntable\tt\n")
	got := strings.TrimSpace(strings.ReplaceAll(records, "\t", " "))
	if want := strings.Join(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestScalarsKeepTheirSpellingAndGetAClass(t *testing.T) {
	expect(t, parse(t, `
		#include <stddef.h>
		#include <stdint.h>
		typedef enum { OK } status;
		enum order { BEFORE = -1 };
		status a(char c, signed char s, _Bool b, short h, uint16_t u, unsigned);
		void b(long l, const size_t n, unsigned long long u, float f, double d, enum order o);
		double c(void);`),
		"function a 0 u32:status c i8:char s i8:signed char b u8:_Bool h i16:short u u16:uint16_t arg6 u32:unsigned int",
		"function b 0 void:void l i64:long n u64:size_t u u64:unsigned long long f f32:float d f64:double o i32:enum order",
		"function c 0 f64:double",
		"enum enum order", "value BEFORE -1", "enum status", "value OK 0")
}

func TestPointersAreSpelledByTheTypedefThatWasWritten(t *testing.T) {
	expect(t, parse(t, `
		typedef struct queue_st *queue_v1;
		typedef queue_v1 queue;
		typedef void (*hook)(int);
		typedef float matrix[4];
		const char *a(queue q, const queue *many, queue_v1 old, void *const *restrict p);
		void b(hook h, int (*bare)(void), const int sizes[3], matrix m, queue all[]);`),
		"function a 0 ptr:char*>const i8 q ptr:queue many ptr:queue*>const ptr old ptr:queue_v1 p ptr:void**>ptr>void",
		"function b 0 void:void h ptr:hook bare ptr:int()* sizes ptr:int*>array const i32 m ptr:matrix>array f32:float all ptr:queue*>array ptr")
}

func TestStructsAreFlattened(t *testing.T) {
	expect(t, parse(t, `
		struct point { float x, y; };
		typedef struct {
			char tag;
			union { struct { void *p; long n; } span; int id; };
			struct point ends[2];
			short grid[2][3];
			unsigned low : 4, high : 6;
			char tail[];
		} shape;
		struct __attribute__((packed)) tight { char c; int i; };
		struct unused { int i; };
		struct point centre(const shape *s, struct tight t);`),
		"function centre 0 struct:struct point s ptr:shape*>const struct t struct:struct tight",
		"struct shape 56 8",
		"field tag 0 1 i8:char",
		"field span.p 8 1 ptr:void*>void",
		"field id 8 1 i32:int",
		"field span.n 16 1 i64:long",
		"field ends[0].x 24 1 f32:float",
		"field ends[0].y 28 1 f32:float",
		"field ends[1].x 32 1 f32:float",
		"field ends[1].y 36 1 f32:float",
		"field grid 40 6 i16:short",
		"field low 52 1 u8:unsigned int:4",
		"field high 52 2 u8:unsigned int:6",
		"struct struct point 8 4",
		"field x 0 1 f32:float",
		"field y 4 1 f32:float",
		"struct struct tight 5 1",
		"field c 0 1 i8:char",
		"field i 1 1 i32:int")
}

func TestAlignmentAndLateDefinitionsAreHonoured(t *testing.T) {
	expect(t, parse(t, `
		typedef struct late late;
		typedef struct __attribute__((aligned(16))) { double re, im; } pair;
		void f(late l, pair p);
		struct late { int i; };`),
		"function f 0 void:void l struct:late p struct:pair",
		"struct late 4 4",
		"field i 0 1 i32:int",
		"struct pair 16 16",
		"field re 0 1 f64:double",
		"field im 8 1 f64:double")
}

func TestMacrosAndLabelsChooseTheSymbol(t *testing.T) {
	const source = `
		#if LEVEL == 2 && SUFFIXED
		#define run run_v2
		#endif
		void run(void);
		void stop(void) __asm__("stop" "64");`
	expect(t, parse(t, source), "function run 0 void:void", "function stop64 0 void:void")
	expect(t, parse(t, source, "LEVEL=2", "SUFFIXED"), "function run_v2 0 void:void", "function stop64 0 void:void")
}

func TestOnlyTheNamedHeadersExportsAreListed(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "with space")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	writeHeader(t, folder, "other.h", `
		void foreign(void);
		#define renamed renamed_v2
		#define DECLARE(name) void lib_##name(void);`)
	t.Chdir(t.TempDir())
	writeHeader(t, ".", "lib.h", `
		#include <stdlib.h>
		#include <other.h>
		extern int variable, (*pointer)(void);
		typedef void signature(void);
		static int declared_first(void);
		static inline int declared_first(void) { return 1; }
		signature typed;
		void renamed(void), twice(void), twice(void);
		DECLARE(pasted)`)
	library, err := Parse(Unit{Headers: []string{"lib.h"}, Include: []string{folder}, Extra: "void extra(void);"})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, library, "function extra 0 void:void", "function lib_pasted 0 void:void",
		"function renamed_v2 0 void:void", "function twice 0 void:void", "function typed 0 void:void")
}

func TestWhatCannotBeForwardedIsOmittedWithItsReason(t *testing.T) {
	library := parse(t, `
		struct wide { long double x; };
		struct kept_out { int i; };
		typedef float lanes __attribute__((vector_size(16)));
		int a(const char *format, ...);
		long double b(void);
		void c(struct kept_out k, struct wide w);
		void d(lanes v);
		struct opaque;
		void e(struct opaque o);
		void by_pointer(struct wide *w);`)
	expect(t, library, "function by_pointer 0 void:void w ptr:struct wide*>struct")
	want := []wrappers.Omission{
		{Name: "a", Reason: "it is variadic"},
		{Name: "b", Reason: "its result: the type long double is not supported"},
		{Name: "c", Reason: "parameter w: struct wide: the type long double is not supported"},
		{Name: "d", Reason: "parameter v: the type lanes is not supported"},
		{Name: "e", Reason: "parameter o: struct opaque is incomplete"},
	}
	if !slices.Equal(library.Omitted, want) {
		t.Errorf("Omitted = %q, want %q", library.Omitted, want)
	}
}

// Headers shared with C++ write f() for f(void), and both ABIs pass a va_list by address.
func TestEmptyParenthesesAndArgumentListsAreForwarded(t *testing.T) {
	expect(t, parse(t, "#include <stdarg.h>\nvoid f(); void g(va_list arguments);"),
		"function f 0 void:void", "function g 0 void:void arguments ptr:va_list>void:void")
}

func TestInnerHeaderMayBeNamedToo(t *testing.T) {
	folder := t.TempDir()
	inner := writeHeader(t, folder, "inner.h", "#pragma once\nenum mode { ON };\nvoid inner(enum mode m);")
	outer := writeHeader(t, folder, "outer.h", `#include "inner.h"`)
	for _, headers := range [][]string{{outer, inner}, {inner, outer}} {
		library, err := Parse(Unit{Headers: headers})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, library, "function inner 0 void:void m u32:enum mode", "enum enum mode", "value ON 0")
	}
}

func TestEnumeratorsHaveTheirValues(t *testing.T) {
	got := parse(t, "enum { A = -2, B, C = 1 << 4, D = 0xffffffffu };").Enumerators
	if got, want := fmt.Sprint(got), "map[A:-2 B:-1 C:16 D:4294967295]"; got != want {
		t.Errorf("Enumerators = %s, want %s", got, want)
	}
}

func TestBadHeaderGivesFileLineAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		"void f(int;":            "expected",
		"void f(mystery_t m);":   "unknown type name 'mystery_t'",
		"mystery_t f(void);":     "unknown type name 'mystery_t'",
		`#include "absent.h"`:    "absent.h",
		"#error needs a version": "needs a version",
		`extern "C" {`:           "expected identifier",
		"#if 1":                  "unterminated",
		"struct s { int i;":      "expected",
		"char c[UNDEFINED];":     "UNDEFINED",
	} {
		path := writeHeader(t, t.TempDir(), "bad.h", "void fine(void);\n\n"+line)
		_, err := Parse(Unit{Headers: []string{path}})
		if err == nil || !strings.HasPrefix(err.Error(), path+":3:") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want bad.h:3 and %q", line, err, cause)
		}
	}
}

func TestNonsenseThatDefeatsTheParserIsStillAnError(t *testing.T) {
	for _, source := range []string{"struct s { int int : 3; };", "struct s { char char c; };"} {
		path := writeHeader(t, t.TempDir(), "bad.h", source)
		if _, err := Parse(Unit{Headers: []string{path}}); err == nil || !strings.HasPrefix(err.Error(), path+":") {
			t.Errorf("%q gives %v, want an error about bad.h", source, err)
		}
	}
}

func TestMissingHeaderIsNamed(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent.h")} {
		if _, err := Parse(Unit{Headers: []string{path}}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("Parse(%s) = %v, want an error with that path", path, err)
		}
	}
}
