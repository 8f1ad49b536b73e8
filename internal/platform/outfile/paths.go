package outfile

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SamePath reports whether two paths name one file, or would once it exists.
func SamePath(a, b string) bool {
	a, _ = resolve(a)
	b, _ = resolve(b)
	return a == b || sameFile(a, b) || filepath.Base(a) == filepath.Base(b) && sameFile(folderOf(a), folderOf(b))
}

// Displaces reports whether an output would destroy an input by keeping the file that it replaces.
func Displaces(output, input string) bool {
	target, _ := resolve(output)
	info, err := os.Stat(target)
	return err == nil && info.Mode().IsRegular() && SamePath(target+oldSuffix, input)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// resolve follows path while it is a symbolic link, also to a file that does
// not exist yet. It stops at a link in /proc, which stands for an open file.
func resolve(path string) (target string, isDescriptor bool) {
	const mostLinks = 40 // as in Linux, which refuses a longer chain
	for range mostLinks {
		link, err := os.Readlink(path)
		if err != nil {
			break
		}
		var system unix.Statfs_t
		if unix.Statfs(folderOf(path), &system) == nil && system.Type == unix.PROC_SUPER_MAGIC {
			return path, true
		}
		if !filepath.IsAbs(link) {
			link = folderOf(path) + link
		}
		path = link
	}
	return path, false
}

// folderOf ends in a slash. Unlike filepath.Dir it keeps "..", whose meaning
// depends on the links before it.
func folderOf(path string) string {
	if folder, _ := filepath.Split(path); folder != "" {
		return folder
	}
	return "./"
}
