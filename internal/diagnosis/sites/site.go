// Package sites finds, in a stack, the user's own line and the
// operators that it called. It goes by names alone, and opens no file.
package sites

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Site is a place in a program. Any part may be missing.
type Site struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int64  `json:"line,omitempty"`
	Module   string `json:"module,omitempty"` // set only where there is no file
}

// AnyLine returns the site's function as a whole.
func (s Site) AnyLine() Site {
	s.Line = 0
	return s
}

// Position is the file and line, as in "train.py:88", or else what String gives.
func (s Site) Position() string {
	if s.File == "" || s.Line == 0 {
		return s.String()
	}
	return fmt.Sprintf("%s:%d", path.Base(s.File), s.Line)
}

func (s Site) String() string {
	switch module := path.Base(s.Module); {
	case s.File != "" && s.Line != 0:
		return s.Position() + " " + s.Function
	case s.File != "":
		return path.Base(s.File) + " " + s.Function
	case s.Function == "":
		return "unknown code"
	case s.Module != "" && !strings.Contains(s.Function, module):
		return s.Function + " in " + module
	}
	return s.Function
}

// Key is what stays the same of a site when the program is edited, moved or rebuilt.
type Key struct {
	File     string `json:"file"` // the base name of the source file, or else of the module
	Function string `json:"function"`
}

var libraryVersion = regexp.MustCompile(`(\.cpython-[^.]+)?\.so(\.\d+)*$`)

// Key has "unknown" for what is missing.
func (s Site) Key() Key {
	file := cmp.Or(s.File, libraryVersion.ReplaceAllString(s.Module, ".so"), "unknown")
	return Key{File: path.Base(file), Function: cmp.Or(s.Function, "unknown")}
}
