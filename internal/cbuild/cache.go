package cbuild

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// cacheFolder returns the first usual place that can hold code to be loaded.
func cacheFolder() (string, error) {
	var candidates []string
	if home, err := os.UserCacheDir(); err == nil {
		candidates = append(candidates, filepath.Join(home, "gpublame"))
	}
	for _, shared := range []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"} {
		candidates = append(candidates, filepath.Join(shared, fmt.Sprintf("gpublame-%d", os.Geteuid())))
	}
	var problems []error
	for _, folder := range candidates {
		err := prepare(folder)
		if err == nil {
			return folder, nil
		}
		problems = append(problems, fmt.Errorf("  %s: %w", folder, err))
	}
	return "", fmt.Errorf("no folder can hold the built library; name one in XDG_CACHE_HOME:\n%w", errors.Join(problems...))
}

func prepare(folder string) error {
	if !filepath.IsAbs(folder) || strings.ContainsAny(folder, " :;$") {
		return errors.New("the dynamic loader would misread this path")
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	var status unix.Stat_t
	if err := unix.Lstat(folder, &status); err != nil {
		return err
	}
	if int(status.Uid) != os.Geteuid() || status.Mode&0o022 != 0 {
		return errors.New("other users could write to it")
	}
	var filesystem unix.Statfs_t
	if err := unix.Statfs(folder, &filesystem); err != nil {
		return err
	}
	if filesystem.Flags&unix.ST_NOEXEC != 0 {
		return errors.New("it is mounted noexec")
	}
	return unix.Access(folder, unix.W_OK)
}
