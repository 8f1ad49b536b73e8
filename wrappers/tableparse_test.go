package wrappers

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const smallTable = "table\tt\nlibrary\tlibt.so.1\tT_1\n" +
	"function\tf\t7\tvoid:void\tp\tstruct:struct pair\tq\tptr:char**>array ptr>const i8\n" +
	"function\tg\t0\tu32:mode\nomitted\th\tit is variadic\n" +
	"struct\tstruct pair\t8\t4\nfield\tv\t0\t2\tf32:float\nenum\tmode\nvalue\tOFF\t-1\n"

func TestBuiltInTablesPassTheChecksAndPrintAsTheyWereRead(t *testing.T) {
	files, err := builtinFiles.ReadDir("tables")
	if want := len(Tables()) + len(LibraryNames()); err != nil || len(files) != want {
		t.Fatalf("there are %d tables, %v; want %d", len(files), err, want)
	}
	for _, file := range files {
		text, _ := builtinFiles.ReadFile("tables/" + file.Name())
		table, err := ParseTable(file.Name(), string(text))
		if err != nil {
			t.Fatal(err)
		}
		if table.Text() != string(text) || !reflect.DeepEqual(table, builtin(table.Name)) {
			t.Errorf("%s prints differently from its file", table.Name)
		}
	}
}

func TestDamagedTableNamesTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"fn\tf":                                        `t:3: "fn" is not a kind of record`,
		"function f 0 i32:int":                         "t:3: the columns must be separated by tabs",
		"function\tf\t0\ti32:int\tx":                   "t:3: expected function NAME CALLBACK-ID RESULT [PARAMETER TYPE]...",
		"function\tf\t-1\ti32:int":                     `t:3: "-1" is not a number`,
		"function\tf\t0\ti128:big":                     `t:3: the type "i128:big" has no known class`,
		"function\tf\t0\ti32:int>i8":                   "t:3: in the type",
		"function\tf();\t0\ti32:int":                   `t:3: "f();" is not a name in C`,
		"function\tf\t0\ti32:int\tx\tvoid:void":        "t:3: only a result can be void",
		"function\tf\t0\ti8:c\tx\ti8:c\tx\ti8:c":       "t:3: two parameters are named x",
		"function\tf\t0\tstruct:s\nenum\te":            "t:3: s is passed by value, so it needs a struct line",
		"function\tf\t0\tstruct:s\nstruct\ts\t4\t4":    "t:3: s is passed by value, but has no fields",
		"function\tf\t0\ti8:c\n\nfunction\tf\t0\ti8:c": "t:5: function f is on line 3 already",
		"field\tx\t0\t1\ti32:int":                      "t:3: expected field NAME OFFSET COUNT TYPE, below its struct",
		"struct\ts\t4\t3":                              "t:3: the alignment, 3, is not a power of two",
		"struct\ts\t4\t4\nfield\tx\t0\t2\ti32:int":     "t:4: x ends beyond the 4 bytes of s",
		"enum\te\nvalue\tA\tone":                       `t:4: "one" is not a whole number`,
		"table\tagain":                                 "t:3: expected table NAME, once in a file",
		"library\tlibc.so.6":                           "t:3: libc.so.6 cannot be wrapped",
		"library\tlibu.so\t};":                         `t:3: "};" may hold only`,
		"library\tlibcuda.so.1":                        "t:3: libt.so and libcuda.so.1 need a table each",
	} {
		if _, err := ParseTable("t", "table\tt\nlibrary\tlibt.so\n"+line); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("ParseTable(%q) = %v, want %s", line, err, want)
		}
	}
	if _, err := ParseTable("t", ""); err == nil {
		t.Error("an empty file was read as a table")
	}
}

func selectFile(t *testing.T, text string, others ...string) []Table {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my.tsv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	tables, err := Select(append(others, path))
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

func TestAnEditedTableReadsLikeACleanOne(t *testing.T) {
	clean := selectFile(t, smallTable)[3]
	g := "function\tg\t0\tu32:mode\n"
	for name, text := range map[string]string{
		"from Windows": "\ufeff" + strings.ReplaceAll(smallTable, "\n", "\r\n"),
		"lined up":     strings.NewReplacer("\t", " \t\t", "\n", "\t # note\n\n").Replace(smallTable),
		"quoted":       `"` + strings.NewReplacer("\t", "\"\t\"", "\n", "\"\n\"").Replace(smallTable),
		"reordered":    g + strings.Replace(smallTable, g, "", 1),
	} {
		if got := selectFile(t, text)[3]; !reflect.DeepEqual(got, clean) {
			t.Errorf("%s, it reads as %+v, want %+v", name, got, clean)
		}
	}
}

func TestSelectOrdersTablesByKindWhateverTheChoices(t *testing.T) {
	var got []string
	for _, table := range selectFile(t, "table\tnext\nlibrary\tlibcudart.so.14\n", "nvtx", " cuDNN", "cublas", "driver", "cudnn") {
		got = append(got, table.Name)
	}
	if want := []string{"driver", "runtime12", "runtime13", "next", "cublas", "cudnn", "nvtx"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := Select([]string{"cublass"}); err == nil || !strings.Contains(err.Error(), "cublas, cublaslt") {
		t.Errorf("an unknown name gives %v, want the known ones", err)
	}
}

func TestANewerDriversTableOnlyAddsFunctions(t *testing.T) {
	tables := selectFile(t, "table\tcuda\nlibrary\tlibcuda.so.1\nfunction\tcuInit\t0\tvoid:void\nfunction\tcuNew\t900\tu32:CUresult\n")
	old, _ := tables[0].Function("cuInit")
	added, _ := tables[0].Function("cuNew")
	if len(tables) != 3 || len(old.Params) != 1 || added.CUPTIID != 900 {
		t.Errorf("got %d tables, %+v and %+v; want 3, the built-in cuInit, and cuNew", len(tables), old, added)
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add(smallTable)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ParseTable("t", text)
		if err != nil {
			return
		}
		if again, err := ParseTable("t", table.Text()); err != nil || !reflect.DeepEqual(again, table) {
			t.Errorf("printed and read again, %#v became %#v, %v", table, again, err)
		}
	})
}
