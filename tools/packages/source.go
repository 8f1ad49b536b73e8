package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// source is the commit that is being packaged.
type source struct {
	version    string // valid, and rightly ordered, for both dpkg and pip
	commit     string
	time       time.Time // of every file, so that a second build gives the same bytes
	maintainer string
}

// git returns "" where git has no answer.
func git(arguments ...string) string {
	printed, _ := exec.Command("git", arguments...).Output()
	return strings.TrimSpace(string(printed))
}

func readSource() (source, error) {
	seconds, err := strconv.ParseInt(git("show", "--no-patch", "--no-show-signature", "--format=%ct"), 10, 64)
	if err != nil {
		return source{}, fmt.Errorf("packages are named after their commit, so they need git and a clone of your own")
	}
	s := source{commit: git("describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"), time: time.Unix(seconds, 0).UTC(), maintainer: builder()}
	s.version = s.versionAfter(git("describe", "--tags", "--match=v[0-9]*", "--exclude=*-*"))
	return s, nil
}

var releaseTag = regexp.MustCompile(`^v(\d+(?:\.\d+)*)(-\d+-g[0-9a-f]+)?$`)

// versionAfter takes what git describe says of the latest tag. Any commit but the
// tagged one adds its time and its id.
func (s source) versionAfter(description string) string {
	parts := releaseTag.FindStringSubmatch(description)
	dirty := strings.HasSuffix(s.commit, "-dirty")
	if parts != nil && parts[2] == "" && !dirty {
		return parts[1]
	}
	version := "0.0.0"
	if parts != nil {
		version = parts[1]
	}
	version += fmt.Sprintf("+%s.g%.7s", s.time.Format("20060102150405"), s.commit)
	if dirty {
		version += ".dirty"
	}
	return version
}

// builder names whoever runs the build. dpkg complains of a package with no maintainer.
func builder() string {
	login := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	return fmt.Sprintf("%s <%s>", cmp.Or(os.Getenv("DEBFULLNAME"), git("config", "user.name"), login),
		cmp.Or(os.Getenv("DEBEMAIL"), git("config", "user.email"), login+"@localhost"))
}
