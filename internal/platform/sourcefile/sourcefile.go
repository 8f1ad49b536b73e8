// Package sourcefile reads a program's source files, and tells from their layout which loop a line is in.
package sourcefile

import (
	"io"
	"os"
	"regexp"
	"strings"
	"time"
)

const mostBytes = 4 << 20

// A profile from someone else must not get a line of just any file into a report.
var sourceName = regexp.MustCompile(`(?i)\.(py|pyx|cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|rs|go|jl|f|f90|cuf)$`)

// File is the lines of a file. It is empty if they cannot be had.
type File struct {
	lines  []string
	shapes map[int64]*shape // of the lines that have been looked at
}

// Files remembers those that have been read.
type Files map[string]File

// Read passes over a file that was edited after its lines were numbered, since they have moved.
func (known Files) Read(name string, numbered time.Time) File {
	file, isKnown := known[name]
	if !isKnown {
		file = fileOf(read(name, numbered))
		known[name] = file
	}
	return file
}

func fileOf(text string) File { return File{strings.Split(text, "\n"), map[int64]*shape{}} }

func read(name string, numbered time.Time) string {
	if !sourceName.MatchString(name) {
		return ""
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.ModTime().After(numbered) {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, mostBytes))
	if err != nil {
		return ""
	}
	return string(text)
}

// Line counts from 1, and returns "" for one that is not there.
func (f File) Line(number int64) string {
	if number < 1 || number > int64(len(f.lines)) {
		return ""
	}
	return f.lines[number-1]
}
