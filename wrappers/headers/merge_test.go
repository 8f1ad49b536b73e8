package headers

import (
	"strings"
	"testing"
)

func TestMergeIsAUnionInWhichTheFirstReadingWins(t *testing.T) {
	merged, err := Merge(
		parse(t, "enum { ID = 2 }; struct s { int a, b; }; void both(struct s *newer); void added(void);"),
		parse(t, "enum { ID = 1 }; struct s { int a; }; void both(struct s *older); void removed(void);"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, merged,
		"function added 0 void:void", "function both 0 void:void newer ptr:struct s*", "function removed 0 void:void",
		"struct struct s 8 4", "field a 0 1 i32:int", "field b 4 1 i32:int")
	if got := merged.Enumerators["ID"]; got != 2 {
		t.Errorf("ID = %d, want 2", got)
	}
}

func TestMergeRefusesTwoABIsForOneSymbol(t *testing.T) {
	const older = "struct s { int a; }; void f(int n, struct s value);"
	for _, newer := range []string{
		"struct s { int a; }; void f(int n);",
		"struct s { int a; }; void f(long n, struct s value);",
		"struct s { int a; }; int f(int n, struct s value);",
		"struct s { int a, b; }; void f(int n, struct s value);",
		"struct s { float a; }; void f(int n, struct s value);",
		"struct s { int a, b; }; void f_v2(int n, struct s value);",
		"void f(int n, ...);",
	} {
		if _, err := Merge(parse(t, newer), parse(t, older)); err == nil || !strings.HasPrefix(err.Error(), "f has two ABIs") {
			t.Errorf("merging %q gives %v, want two ABIs for f", newer, err)
		}
	}
}
