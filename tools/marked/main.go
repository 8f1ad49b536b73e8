// Command marked prints the arguments with which go test runs the tests that have a mark:
//
//	//gpublame:also race arm64
//	func TestSomething(t *testing.T) {
//
// A mark stays with its test through a rename or a move, which a list of names would not.
// It runs in the repository's root.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const directive = "//gpublame:also"

// marks are explained in docs/contributing/testing.md.
var marks = []string{"race", "sanitizers", "arm64", "arm64-ci", "prebuilt"}

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "marked: name some of", marks)
		os.Exit(2)
	}
	arguments, err := goTestArguments(os.DirFS("."), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "marked:", err)
		os.Exit(1)
	}
	fmt.Println(strings.Join(arguments, " "))
}

type test struct{ name, folder string }

func goTestArguments(repository fs.FS, wanted []string) ([]string, error) {
	byMark := map[string][]test{}
	err := fs.WalkDir(repository, ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (file == "build" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(file, "_test.go") {
			return err
		}
		return readMarks(repository, file, byMark)
	})
	if err != nil {
		return nil, err
	}
	var names, folders []string
	for _, mark := range wanted {
		if len(byMark[mark]) == 0 {
			return nil, fmt.Errorf("no test has the mark %s", mark)
		}
		for _, t := range byMark[mark] {
			names, folders = append(names, t.name), append(folders, "./"+t.folder)
		}
	}
	slices.Sort(folders)
	return append(slices.Compact(folders), "-run", "^("+strings.Join(names, "|")+")$"), nil
}

func readMarks(repository fs.FS, file string, byMark map[string][]test) error {
	source, err := fs.ReadFile(repository, file)
	if err != nil {
		return err
	}
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	testUnder := map[*ast.CommentGroup]string{}
	for _, declaration := range parsed.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && strings.HasPrefix(function.Name.Name, "Test") {
			testUnder[function.Doc] = function.Name.Name
		}
	}
	for _, group := range parsed.Comments {
		for _, comment := range group.List {
			listed, isDirective := strings.CutPrefix(comment.Text, directive)
			if !isDirective {
				continue
			}
			for mark := range strings.FieldsSeq(listed) {
				if testUnder[group] == "" || !slices.Contains(marks, mark) {
					err = errors.Join(err, fmt.Errorf("%s: %s must be one of %v, and stand just above a test", positions.Position(comment.Pos()), mark, marks))
				}
				byMark[mark] = append(byMark[mark], test{testUnder[group], path.Dir(file)})
			}
		}
	}
	return err
}
