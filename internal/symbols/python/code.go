package python

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// code is what is kept of a code object.
type code struct {
	name, file string
	table      lineTable
	lines      map[int32]*line // by instruction offset
}

// part is a string or a line table, as the interpreter holds it.
type part struct {
	data  []byte
	width int // of a character
}

// newCode keeps table.data. Folder is the process's working directory.
func newCode(name, file part, folder string, table lineTable) *code {
	return &code{name: name.text(), file: locate(file.text(), folder), table: table, lines: map[int32]*line{}}
}

// isShim recognises the frame that 3.13 and later put between __init__ and its caller.
func (c *code) isShim() bool { return c.name == "__init__" && c.file == "__init__" }

func (c *code) lineAt(offset int32, store *Store) *line {
	known := c.lines[offset]
	if known == nil {
		frame := Frame{Function: c.name, File: c.file}
		frame.Line, frame.Visit = c.table.line(int(offset))
		known = store.line(frame)
		// A frame that is half built may hold any offset.
		if len(c.lines) <= len(c.table.data) {
			c.lines[offset] = known
		}
	}
	return known
}

func isWidth(width int) bool { return width == 1 || width == 2 || width == 4 }

func (p part) text() string {
	// Python keeps a byte of a path that is not UTF-8 as one of these.
	const firstEscape, lastEscape = 0xdc80, 0xdcff
	var text []byte
	for data := p.data; len(data) >= p.width && isWidth(p.width); data = data[p.width:] {
		var padded [4]byte
		copy(padded[:], data[:p.width])
		if character := binary.LittleEndian.Uint32(padded[:]); character >= firstEscape && character <= lastEscape {
			text = append(text, byte(character))
		} else {
			text = utf8.AppendRune(text, rune(character))
		}
	}
	return string(text)
}

// locate makes a relative name absolute, if it names a file from the process's
// folder or from the one where the run began. Code may be given any name.
func locate(file, folder string) string {
	if filepath.IsAbs(file) || strings.HasPrefix(file, "<") {
		return file
	}
	for _, from := range []string{folder, "."} {
		path, err := filepath.Abs(filepath.Join(from, file))
		if err != nil {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return file
}
