package screen

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./@%+=:,-]+$`)

// ShellWord makes a path one word for a shell.
func ShellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return quoted(path)
}

func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(word) + `"`
}

// ShellFlag writes a long flag and its value.
func ShellFlag(name, value string) string { return "--" + name + " " + quoted(value) }

// ShellGlob leaves the stars to the shell.
func ShellGlob(glob string) string {
	word := ShellWord(strings.ReplaceAll(glob, "*", "\x00"))
	if plainWord.MatchString(strings.ReplaceAll(glob, "*", "x")) {
		return strings.ReplaceAll(strings.Trim(word, `"`), "\x00", "*")
	}
	return strings.ReplaceAll(word, "\x00", `"*"`)
}
