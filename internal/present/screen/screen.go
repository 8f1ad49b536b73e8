// Package screen lays text out for a terminal. Whatever it clips or wraps is also
// made printable, so that names from a profiled program cannot drive the terminal.
package screen

import (
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"
)

const (
	leastHeight, mostHeight = 23, 40 // the least leaves a row of 24 for the prompt
	widthOfFiles            = 120
)

// Screen is where text is shown.
type Screen struct {
	Width  int
	Height int // 0 for no limit
	Color  bool
}

// Of describes an output. One that is no terminal has no colour, and is as wide as COLUMNS says.
func Of(out io.Writer) Screen {
	s := Screen{Width: widthOfFiles, Height: leastHeight}
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		s.Width = width
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.Width, s.Height = width, min(max(height-1, leastHeight), mostHeight)
		}
	}
	return s
}

// Style is a terminal's code for a look.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// Paint styles the first place where part stands in lines that are laid out already.
func (s Screen) Paint(lines []string, part string, style Style) []string {
	if s.Color && part != "" && len(lines) > 0 {
		lines[0] = strings.Replace(lines[0], part, "\x1b["+string(style)+"m"+part+"\x1b[0m", 1)
	}
	return lines
}

// Line clips text to one line.
func (s Screen) Line(text string) []string { return []string{Clip(text, s.Width)} }

// Write writes lines that are laid out already.
func Write(w io.Writer, lines []string) error {
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
