package headers

import "testing"

func TestMergeIsAUnionInWhichTheFirstReadingWins(t *testing.T) {
	merged := Merge(
		parse(t, "enum { ID = 2 }; struct s { int a, b; }; void both(struct s *newer); void added(void);"),
		parse(t, "enum { ID = 1 }; struct s { int a; }; void both(struct s *older); void removed(void);"))
	expect(t, merged,
		"function added 0 void:void", "function both 0 void:void newer ptr:struct s*>struct", "function removed 0 void:void",
		"struct struct s 8 4", "field a 0 1 i32:int", "field b 4 1 i32:int")
	if got := merged.Enumerators["ID"]; got != 2 {
		t.Errorf("ID = %d, want 2", got)
	}
}

func TestMergeOmitsASymbolWithTwoSignatures(t *testing.T) {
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
		merged := Merge(parse(t, newer), parse(t, older))
		if _, kept := merged.Function("f"); kept || len(merged.Omitted) != 1 || merged.Omitted[0].Name != "f" {
			t.Errorf("merging %q keeps %v and omits %v, want f omitted", newer, merged.Functions, merged.Omitted)
		}
	}
}

func TestMergeKeepsTheValuesThatANewerEnumerationDropped(t *testing.T) {
	expect(t, Merge(parse(t, "enum e { NEW = 1, NONE = -1 }; void f(enum e e);"), parse(t, "enum e { OLD = 1, GONE = 2 }; void f(enum e e);")),
		"function f 0 void:void e i32:enum e", "enum enum e", "value NEW 1", "value NONE -1", "value GONE 2")
}
