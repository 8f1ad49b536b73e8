package wrappers

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

// The folders of c/ say which library a source belongs to:
//
//	shared       all three: finding and routing functions
//	shared/link  record's and trace's: the process, its threads and their rings
//	record       record's alone, with Python stacks and the sources of GPU times below it
//	trace, standalone
//
//go:embed c
var handWritten embed.FS

// sources returns the hand-written C of some folders of c/, by file name: a library is built in one flat folder.
// A name that ends in "/..." includes the folders below. The caller owns the map.
func sources(folders ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, folder := range folders {
		folder, withBelow := strings.CutSuffix(path.Join("c", folder), "/...")
		addSources(files, folder, func(name string) bool { return withBelow || path.Dir(name) == folder })
	}
	// Every library has the state of library.h, whose types include these.
	addSources(files, "c/record/python", func(name string) bool { return path.Ext(name) == ".h" })
	return files
}

func addSources(files map[string][]byte, folder string, wanted func(name string) bool) {
	err := fs.WalkDir(handWritten, folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && wanted(name) {
			files[path.Base(name)], err = handWritten.ReadFile(name)
		}
		return err
	})
	if err != nil {
		panic("the built-in sources are damaged: " + err.Error())
	}
}
