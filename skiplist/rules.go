package skiplist

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"gpublame/internal/platform/listfile"
)

const (
	globCharacters  = "*?[]^-"
	maxPatternBytes = 200
	// acknowledgement follows a role to say that the loss of a role is meant.
	acknowledgement = "anyway"
)

// rule is one line of a skip list.
type rule struct {
	line         int
	pattern      string
	role         Role
	wrap         bool // !pattern, for which role is not set
	acknowledged bool
}

// parseRules reads the lines of a file. An error starts with file and line.
func parseRules(file, text string) ([]rule, error) {
	var rules []rule
	for number, line := range listfile.Entries(text) {
		r, err := parseRule(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, number, err)
		}
		r.line = number
		rules = append(rules, r)
	}
	return rules, nil
}

func parseRule(line string) (rule, error) {
	left, right, assigns := strings.Cut(line, "=")
	left, wrap := strings.CutPrefix(left, "!")
	r := rule{pattern: listfile.Trim(left), wrap: wrap, role: Skipped}
	if err := checkPattern(r.pattern); err != nil || !assigns {
		return r, err
	}
	words := listfile.Words(right)
	r.acknowledged = len(words) == 2 && strings.EqualFold(words[1], acknowledgement)
	if wrap {
		return r, fmt.Errorf("use either !%[1]s or %[1]s = ROLE, not both", r.pattern)
	}
	if len(words) != 1 && !r.acknowledged {
		return r, fmt.Errorf("expected one role after =, found %.60q", listfile.Trim(right))
	}
	var err error
	r.role, err = parseRole(words[0])
	return r, err
}

func checkPattern(pattern string) error {
	switch {
	case pattern == "":
		return errors.New("the function's name is missing")
	case strings.ContainsFunc(pattern, isForeign):
		return fmt.Errorf("%.60q is not one function name or glob; a line is NAME, !NAME or NAME = ROLE", pattern)
	case len(pattern) > maxPatternBytes:
		return fmt.Errorf("the name is longer than %d characters", maxPatternBytes)
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%q is not a valid glob: check its [ and ]", pattern)
	}
	return nil
}

func isForeign(r rune) bool {
	inName := r <= unicode.MaxASCII && (r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r))
	return !inName && !strings.ContainsRune(globCharacters, r)
}
