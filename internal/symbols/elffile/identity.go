package elffile

import (
	"debug/elf"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// SystemDebugFolder is where distributions install separate debug files.
const SystemDebugFolder = "/usr/lib/debug"

const longestBuildID = 64

// BuildID returns the GNU build id in hexadecimal, or "" if there is none.
func (f *File) BuildID() string {
	if id := buildIDNote(f.Section(".note.gnu.build-id"), 4); id != "" {
		return id
	}
	for _, segment := range f.segments {
		if elf.ProgType(segment.Type) != elf.PT_NOTE {
			continue
		}
		if id := buildIDNote(f.data.slice(segment.Off, segment.Filesz, 0), min(max(segment.Align, 4), 8)); id != "" {
			return id
		}
	}
	return ""
}

func buildIDNote(notes Section, alignment uint64) string {
	const gnuBuildID = 3
	for c := notes.At(0); c.More(); {
		nameSize, size, kind := c.Uint(4), c.Uint(4), c.Uint(4)
		found := kind == gnuBuildID && nameSize == 4 && string(c.Peek(4)) == "GNU\x00"
		c.Skip(nameSize)
		c.Align(alignment)
		if found && size <= longestBuildID {
			return hex.EncodeToString(c.Bytes(int(size)))
		}
		c.Skip(size)
		c.Align(alignment)
	}
	return ""
}

// DebugFile returns the file to which f's symbols and DWARF were moved, or nil.
// It looks where gdb does: under root by build id, then by .gnu_debuglink.
// The result is closed with f.
func (f *File) DebugFile(root string) *File {
	id := f.BuildID()
	paths := pathsByBuildID(root, id)
	link := f.Section(".gnu_debuglink").At(0)
	name := link.CString()
	link.Align(4)
	checksum := link.Uint(4)
	if folder, ok := f.folder(); ok && !link.Failed() {
		name = filepath.Base(name)
		paths = append(paths, filepath.Join(folder, name), filepath.Join(folder, ".debug", name), filepath.Join(root, folder, name))
	}
	return f.openFirst(paths, func(other *File) bool {
		if id == "" {
			return other.hasChecksum(checksum)
		}
		// The link may bear the stripped file's own name.
		return other.BuildID() == id && other.Section(".gnu_debuglink").Size == 0
	})
}

// Supplement returns the file to which dwz moved the DWARF that f shares with
// others, or nil. The result is closed with f.
func (f *File) Supplement(root string) *File {
	link := f.Section(".gnu_debugaltlink").At(0)
	path := link.CString()
	id := hex.EncodeToString(link.Peek(longestBuildID))
	if id == "" {
		return nil
	}
	if folder, ok := f.folder(); ok && !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	return f.openFirst(append(pathsByBuildID(root, id), path), func(other *File) bool { return other.BuildID() == id })
}

func pathsByBuildID(root, id string) []string {
	if id == "" {
		return nil
	}
	return []string{filepath.Join(root, ".build-id", id[:2], id[2:]+".debug")}
}

// Locate resolves a source's path that leads out of the build folder, as those of a
// relocatable build do, if the source is still there beside this file.
func (f *File) Locate(source string) string {
	if !strings.HasPrefix(source, "../") {
		return source
	}
	if folder, ok := f.folder(); ok {
		if _, err := os.Stat(filepath.Join(folder, source)); err == nil {
			return filepath.Join(folder, source)
		}
	}
	return source
}

// folder follows links, since a program is often opened as /proc/PID/exe.
func (f *File) folder() (string, bool) {
	path, err := filepath.EvalSymlinks(f.path)
	return filepath.Dir(path), f.path != "" && err == nil
}

func (f *File) openFirst(paths []string, matches func(*File) bool) *File {
	for _, path := range paths {
		other, err := Open(path)
		if err != nil {
			continue
		}
		if matches(other) {
			f.adopt(other)
			return other
		}
		_ = other.Close()
	}
	return nil
}

func (f *File) hasChecksum(want uint64) bool {
	hash := crc32.NewIEEE()
	_, err := io.Copy(hash, f.data.reader())
	return err == nil && uint64(hash.Sum32()) == want
}
