package trace

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"gpublame/internal/capture/shared"
	"gpublame/internal/platform/outfile"
)

// moduleFolder keeps the modules that are loaded. A file is named after its content, so a
// module is saved once, and runs can share a folder.
type moduleFolder struct {
	path  string
	saved map[string]bool
	err   error // the first
}

func openModuleFolder(path string) (*moduleFolder, error) {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, fmt.Errorf("cannot save modules in %s: %w", path, err)
	}
	if err := outfile.Probe(filepath.Join(path, "module")); err != nil {
		return nil, err
	}
	return &moduleFolder{path: path, saved: map[string]bool{}}, nil
}

func (t *thread) addToImage(record []byte) bool {
	part, rest, ok := shared.Decode[shared.ImageRecord](record)
	if part.Offset == 0 {
		t.image = nil
	}
	if !ok || t.modules == nil || int(part.Length) > len(rest) || part.Offset != uint64(len(t.image)) {
		return false
	}
	if t.image = append(t.image, rest[:part.Length]...); uint64(len(t.image)) == part.Size {
		t.module, t.image = t.modules.save(t.image), nil
	}
	return true
}

func extensionOf(image []byte) string {
	switch {
	case bytes.HasPrefix(image, []byte("\x50\xed\x55\xba")):
		return ".fatbin"
	case bytes.HasPrefix(image, []byte("\x7fELF")):
		return ".cubin"
	case bytes.IndexByte(bytes.TrimRight(image, "\x00"), 0) < 0 && bytes.Contains(image, []byte(".version")):
		return ".ptx"
	}
	return ".bin"
}

// save returns the file's path, or "" if it could not be written.
func (m *moduleFolder) save(image []byte) string {
	extension := extensionOf(image)
	if extension == ".ptx" {
		image = bytes.TrimRight(image, "\x00")
	}
	sum := sha256.Sum256(image)
	path := filepath.Join(m.path, fmt.Sprintf("%x%s", sum[:8], extension))
	if m.saved[path] {
		return path
	}
	if err := writeUnlessThere(path, image); err != nil {
		m.err = cmp.Or(m.err, err)
		return ""
	}
	m.saved[path] = true
	return path
}

func writeUnlessThere(path string, content []byte) error {
	if there, err := os.ReadFile(path); err == nil && bytes.Equal(there, content) {
		return nil
	}
	file, err := outfile.Create(path, outfile.Module)
	if err != nil {
		return err
	}
	_, _ = file.Write(content) // Commit has the error
	if err := file.Commit(); err != nil || file.Path() == path {
		return err
	}
	return os.Remove(file.Path()) // another run has just saved the same module
}
