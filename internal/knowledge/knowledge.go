// Package knowledge holds, as tables, what gpublame knows of frameworks, of what hosts
// do while GPUs idle, and of fixes. Teaching it something new means a row here and a test.
//
// A table is a list of entries. An entry is a line at the margin, and its fields are the
// indented lines below it; each is a keyword and some text. The head of each file says
// what its keywords mean.
package knowledge

import (
	"embed"
	"regexp"
	"regexp/syntax"
	"strings"
)

//go:embed *.txt
var tables embed.FS

// Entry is one row of a table.
type Entry struct {
	Kind, Head string
	fields     map[string][]string
}

// Table returns the entries of a file of this folder, such as "advice".
func Table(name string) (entries []Entry) {
	text, err := tables.ReadFile(name + ".txt")
	if err != nil {
		panic(err)
	}
	for line := range strings.Lines(string(text)) {
		keyword, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		rest = strings.TrimSpace(rest)
		switch {
		case keyword == "" || keyword[0] == '#':
		case line[0] != ' ':
			entries = append(entries, Entry{keyword, rest, map[string][]string{}})
		default:
			fields := entries[len(entries)-1].fields
			fields[keyword] = append(fields[keyword], rest)
		}
	}
	return entries
}

// Has reports whether the entry has a field.
func (e Entry) Has(field string) bool { return e.fields[field] != nil }

// Text joins the lines of a field.
func (e Entry) Text(field string) string { return strings.Join(e.fields[field], " ") }

// Words returns those of all the lines of a field.
func (e Entry) Words(field string) []string { return strings.Fields(e.Text(field)) }

// Pattern returns a regular expression that matches what any line of a field does.
func (e Entry) Pattern(field string) Pattern {
	if !e.Has(field) {
		return Pattern{}
	}
	expression := regexp.MustCompile(strings.Join(e.fields[field], "|"))
	parsed, _ := syntax.Parse(expression.String(), syntax.Perl)
	return Pattern{expression, literalsOf(parsed)}
}

// Pattern is a regular expression. The zero value matches nothing.
type Pattern struct {
	expression *regexp.Regexp
	literals   []string
}

// IsSet reports whether the entry had the field.
func (p Pattern) IsSet() bool { return p.expression != nil }

// Matches reports whether some of text matches.
func (p Pattern) Matches(text string) bool { return p.mayMatch(text) && p.expression.MatchString(text) }

// Groups returns the match and its groups, or nil.
func (p Pattern) Groups(text string) []string {
	if !p.mayMatch(text) {
		return nil
	}
	return p.expression.FindStringSubmatch(text)
}

// Capture returns what the first group that took part has matched, or "".
func (p Pattern) Capture(text string) string {
	for i, group := range p.Groups(text) {
		if i > 0 && group != "" {
			return group
		}
	}
	return ""
}
