package outfile

import (
	"os"
	"path/filepath"
	"strings"
)

// Tagged puts a tag before a name's extension: x.pb.gz becomes x.TAG.pb.gz.
func Tagged(path, tag string) string {
	folder, name := filepath.Split(path)
	stem := strings.TrimSuffix(name, ".gz")
	if extension := filepath.Ext(stem); extension != stem && strings.Trim(extension, ".0123456789") != "" && !isRankTag(extension) {
		stem = strings.TrimSuffix(stem, extension)
	}
	return folder + stem + "." + tag + name[len(stem):]
}

func isRankTag(extension string) bool {
	return len(extension) > len(".r") && strings.TrimRight(extension, "0123456789") == ".r"
}

// IsPlain reports whether a path names an ordinary file, or one that is yet to be
// made: not a folder, a device, a pipe or an open descriptor.
func IsPlain(path string) bool {
	_, name := filepath.Split(path)
	_, isDescriptor := resolve(path)
	info, err := os.Stat(path)
	return name != "" && !isDescriptor && (err != nil || info.Mode().IsRegular())
}
