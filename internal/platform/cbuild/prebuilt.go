package cbuild

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// prebuiltArchive is empty in the repository. A package's build lays what Export
// wrote over it, so that the one file needs no compiler, wherever it is put.
//
//go:embed prebuilt.zip
var prebuiltArchive string

// UsesPrebuilt reports whether this gpublame carries results that Build will prefer.
func UsesPrebuilt() bool { return prebuiltArchive != "" && len(extraFlags()) == 0 }

// prebuilt returns the results that the binary carries for a recipe, or nil.
func prebuilt(name string) fs.FS {
	archive, err := zip.NewReader(strings.NewReader(prebuiltArchive), int64(len(prebuiltArchive)))
	if err != nil {
		return nil
	}
	if _, err := fs.Stat(archive, name); err != nil {
		return nil
	}
	results, _ := fs.Sub(archive, name)
	return results
}

func unpack(results fs.FS, folder string) error {
	files, err := Files(results)
	if err != nil {
		return err
	}
	return writeFiles(folder, files, 0o700)
}

// whyNotPrebuilt is for the user of a package, who did not expect to need a compiler.
func whyNotPrebuilt() string {
	switch {
	case UsesPrebuilt():
		return ", and this package has no prebuilt library for --wrap with nvblas or a table's file"
	case prebuiltArchive != "":
		return ", and GPUBLAME_CFLAGS rules out this package's prebuilt library"
	}
	return ""
}

// A build's folder is named NAME-KEY, after its recipe alone. What was compiled
// here has a key for the machine too.
var (
	compiledHere = regexp.MustCompile(`^(.+-[0-9a-f]{24})-[0-9a-f]{8}$`)
	pathInCache  = regexp.MustCompile(`/.*/([^/]+-[0-9a-f]{24})(?:-[0-9a-f]{8})?(/|$)`)
)

// anywhere takes the machine out of those of a compiler's arguments that name another build.
func anywhere(arguments []string) []string {
	portable := slices.Clone(arguments)
	for i, argument := range arguments {
		portable[i] = pathInCache.ReplaceAllString(argument, "$1$2")
	}
	return portable
}

// Export archives the programs and libraries that were compiled in a cache, for prebuilt.zip.
func Export(cache string, out io.Writer) error {
	archive := zip.NewWriter(out)
	err := fs.WalkDir(os.DirFS(cache), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		build, inside, _ := strings.Cut(path, "/")
		names := compiledHere.FindStringSubmatch(build)
		if err != nil || names == nil || info.Mode()&0o100 == 0 {
			return err
		}
		content, err := os.ReadFile(filepath.Join(cache, path))
		if err != nil {
			return err
		}
		header := zip.FileHeader{Name: names[1] + "/" + inside, Method: zip.Deflate}
		header.SetMode(0o755)
		file, err := archive.CreateHeader(&header)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot archive the builds in %s: %w", cache, err)
	}
	return archive.Close()
}
