package cbuild

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// linked returns a recipe that names another build by its path, as the demo's does.
func linked(t *testing.T) Recipe {
	t.Helper()
	objects, err := Build(Recipe{Name: "word", Files: map[string][]byte{"word.c": []byte(`const char *word = "packed";`), "word.h": []byte("extern const char *word;")},
		Stages: [][][]string{{{"-shared", "-fPIC", "word.c", "-o", "libword.so", "-Wl,-soname,libword.so"}}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", objects)
	recipe := printing("word")
	recipe.Stages = [][][]string{{{"-I" + objects, "-include", "word.h", "src/main.c", filepath.Join(objects, "libword.so"), "-o", "program"}}}
	return recipe
}

func TestExportedBuildsServeInAnotherCacheWithNoCompiler(t *testing.T) {
	cache, _ := isolate(t)
	wantOutput(t, linked(t), "packed")
	var archive strings.Builder
	if err := Export(cache, &archive); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(cache); err != nil {
		t.Fatal(err)
	}
	prebuiltArchive = archive.String()
	t.Cleanup(func() { prebuiltArchive = "" })

	isolate(t)
	t.Setenv("CC", "absent-compiler")
	wantOutput(t, linked(t), "packed")
	wantRefusal := func(recipe Recipe, want string) {
		t.Helper()
		if _, err := Build(recipe); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Build = %v, want an error with %q", err, want)
		}
	}
	changed := linked(t)
	changed.Files = printing(`"other"`).Files
	wantRefusal(changed, "this package has no prebuilt library")
	same := linked(t)
	t.Setenv("GPUBLAME_CFLAGS", "-O0")
	wantRefusal(same, "GPUBLAME_CFLAGS rules out")
}
