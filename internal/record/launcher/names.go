package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"gpublame/internal/capture/target"
	"gpublame/internal/platform/outfile"
)

const rankPlaceholder = "{rank}"

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{[^{}/]*\}?`)

// Name returns this rank's file for a path that the user gave. It fills in {rank},
// {host} and {pid}, and adds the rank if other ranks could come to the same name:
// hosts, and containers on one host, have equal process ids.
func (m Member) Name(pattern string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	return m.fill(pattern, strconv.Itoa(m.Rank), strings.ReplaceAll(host, "/", "_"), strconv.Itoa(target.Pid()))
}

// Glob returns what matches the Name of every rank.
func (m Member) Glob(pattern string) string {
	glob, _ := m.fill(pattern, "*", "*", "*")
	return glob
}

// Prepare is Name, and makes the folder if a placeholder is part of its name, since
// the user could not have.
func (m Member) Prepare(pattern string) (string, error) {
	path, err := m.Name(pattern)
	if err == nil && strings.Count(filepath.Dir(m.Glob(pattern)), "*") > strings.Count(filepath.Dir(pattern), "*") {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	return path, err
}

func (m Member) fill(pattern, rank, host, pid string) (path string, err error) {
	values := map[string]string{rankPlaceholder: rank, "{host}": host, "{pid}": pid, "{{": "{", "}}": "}"}
	hasRank := false
	path = placeholder.ReplaceAllStringFunc(pattern, func(found string) string {
		value, known := values[found]
		if !known && err == nil {
			err = fmt.Errorf("%s in the name %s is no placeholder; there are {rank}, {host} and {pid}, and {{ stands for a brace", found, pattern)
		}
		hasRank = hasRank || found == rankPlaceholder
		return value
	})
	if err != nil {
		return "", err
	}
	if m.HasPeers && !hasRank && outfile.IsPlain(path) {
		path = outfile.Tagged(path, "r"+rank)
	}
	return path, nil
}

// Label returns the rank label of a process of this rank, given the one that it took from
// its environment. That is wrong if it has none, or only inherited a RANK that Find passed over.
func (m Member) Label(own string) string {
	if m.HasPeers && (own == "" || own == "r"+os.Getenv(torch.rank)) {
		return "r" + strconv.Itoa(m.Rank)
	}
	return own
}
