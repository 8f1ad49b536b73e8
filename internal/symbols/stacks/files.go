// Package stacks turns the addresses and raw stacks of recorded processes into
// frames that name a file and an address in it, and teaches each process the
// unwind rules that it lacked.
package stacks

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"gpublame/internal/symbols/elffile"
	"gpublame/internal/symbols/unwind"
)

// Frame is a place in a file. File is nil for an address in no known file.
type Frame struct {
	File    *File
	Address uint64
}

// UnknownCaller stands for unwind.UnknownFrame.
var UnknownCaller = Frame{Address: 1}

// File is an executable or a library, shared by the processes that load it.
type File struct {
	Path, BuildID string
	// ELF is nil if the file that was loaded can no longer be read.
	ELF *elffile.File

	id    uint32
	table *unwind.Table
	rules map[uint64]unwind.Rule
}

func (f *File) isLoader() bool { return f != nil && strings.HasPrefix(filepath.Base(f.Path), "ld-") }

// maxCachedRules bounds a file's cache, which samples would grow for ever.
const maxCachedRules = 1 << 16

func (f *File) rule(address uint64) unwind.Rule {
	if f == nil || f.ELF == nil {
		return unwind.Rule{CFABase: unwind.Unusable}
	}
	rule, known := f.rules[address]
	if !known {
		if len(f.rules) == maxCachedRules {
			clear(f.rules)
		}
		rule = f.table.Rule(address)
		f.rules[address] = rule
	}
	return rule
}

type fileKey struct {
	buildID, path string
	modified      int64
}

// Files opens each file once.
type Files struct {
	byKey map[fileKey]*File
}

// NewFiles returns an empty set.
func NewFiles() *Files { return &Files{byKey: map[fileKey]*File{}} }

// Close releases every file.
func (s *Files) Close() {
	for _, file := range s.byKey {
		if file.ELF != nil {
			_ = file.ELF.Close()
		}
	}
}

const vdsoPath = "[vdso]"

// open returns the file with this build id, or if that is not known the one now
// at the path. If it is not there, loaded may still have it.
func (s *Files) open(path, buildID string, loaded func() *elffile.File) *File {
	if file := s.byKey[fileKey{buildID: buildID}]; file != nil && file.ELF != nil {
		return file
	}
	// A file that was rebuilt since it was loaded would give wrong names.
	checked := func(file *elffile.File) *elffile.File {
		if file != nil && buildID == "" {
			buildID = file.BuildID()
		}
		if file != nil && file.BuildID() != buildID {
			_ = file.Close()
			return nil
		}
		return file
	}
	opened, _ := openELF(path)
	opened = checked(opened)
	isAtPath := opened != nil
	if !isAtPath {
		opened = checked(loaded())
	}
	// Links give one file many paths.
	key := fileKey{buildID: buildID}
	if buildID == "" || opened == nil {
		key.path = path
		if opened != nil && !isAtPath {
			key.modified = time.Now().UnixNano() // nothing says that it is like any other
		} else if info, err := os.Stat(path); err == nil {
			key.modified = info.ModTime().UnixNano()
		}
	}
	if file := s.byKey[key]; file != nil {
		if opened != nil {
			_ = opened.Close()
		}
		return file
	}
	file := &File{Path: path, BuildID: buildID, ELF: opened, id: uint32(len(s.byKey) + 1)}
	if opened != nil {
		file.table, file.rules = unwind.NewTable(opened), map[uint64]unwind.Rule{}
	}
	s.byKey[key] = file
	return file
}

func openELF(path string) (*elffile.File, error) {
	if strings.HasPrefix(path, "/proc/self/") {
		return nil, os.ErrNotExist // that would be one of ours
	}
	if path != vdsoPath {
		return elffile.Open(path)
	}
	// Every process on a machine has the same vDSO, so ours will do.
	for _, mapping := range readMaps(os.Getpid()) {
		if mapping.path == vdsoPath {
			memory, err := os.Open("/proc/self/mem")
			if err != nil {
				return nil, err
			}
			defer func() { _ = memory.Close() }()
			image := make([]byte, mapping.end-mapping.start)
			if _, err := memory.ReadAt(image, int64(mapping.start)); err != nil {
				return nil, err
			}
			return elffile.FromBytes(image)
		}
	}
	return nil, os.ErrNotExist
}
