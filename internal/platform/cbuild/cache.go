package cbuild

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// cacheVariable names a cache whose surroundings the user vouches for.
const cacheVariable = "GPUBLAME_CACHE"

// cache is a folder that may be fit to hold code that will be loaded.
type cache struct {
	path    string
	vouched bool
}

func ownName() string { return fmt.Sprintf("gpublame-%d", os.Geteuid()) }

// caches lists the places to try, in order.
func caches() []cache {
	if chosen := os.Getenv(cacheVariable); chosen != "" {
		path, _ := filepath.Abs(chosen)
		return []cache{{path, true}}
	}
	var list []cache
	add := func(parent, name string) {
		if next := (cache{path: filepath.Join(parent, name)}); filepath.IsAbs(parent) && !slices.Contains(list, next) {
			list = append(list, next)
		}
	}
	home, _ := os.UserCacheDir()
	add(home, "gpublame")
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp", os.Getenv("XDG_RUNTIME_DIR"), "/dev/shm"} {
		add(parent, ownName())
	}
	// Hardened machines mount all of those noexec.
	working, _ := os.Getwd()
	add(working, "."+ownName())
	return list
}

// Notice is what to tell of a built file that lies where a user would not expect it, or "".
func Notice(built string) string {
	if !strings.Contains(built, "/."+ownName()+"/") {
		return ""
	}
	return "No usual folder could hold gpublame's library, so it is cached in ." + ownName() + " in the working folder; " + cacheVariable + " names another."
}

// open creates the cache if need be, and returns its path with no link in it. It
// may be read-only.
func (c cache) open() (string, error) {
	// Nothing is created in an unfit place, such as another user's home under sudo.
	existing, missing := filepath.Dir(c.path), filepath.Base(c.path)
	for isMissing(existing) && existing != "/" {
		existing, missing = filepath.Dir(existing), filepath.Join(filepath.Base(existing), missing)
	}
	existing, err := filepath.EvalSymlinks(existing)
	if err != nil {
		return "", err
	}
	path := filepath.Join(existing, missing)
	if strings.ContainsAny(path, " :;$") {
		return "", errors.New("the dynamic loader would misread this path")
	}
	if isMissing(path) {
		if err := errors.Join(c.checkAbove(existing), checkRunnable(existing)); err != nil {
			return "", err
		}
		if err := os.MkdirAll(path, 0o700); err != nil {
			return "", err
		}
	}
	for _, err := range []error{c.checkAbove(filepath.Dir(path)), checkPrivate(path), checkRunnable(path)} {
		if err != nil {
			return "", err
		}
	}
	return path, nil
}

func checkRunnable(folder string) error {
	var filesystem unix.Statfs_t
	if err := unix.Statfs(folder, &filesystem); err != nil {
		return err
	}
	if filesystem.Flags&unix.ST_NOEXEC != 0 {
		return errors.New("it is mounted noexec")
	}
	return nil
}

// checkPrivate refuses a link too, since all may write to one by its mode.
func checkPrivate(path string) error {
	var status unix.Stat_t
	if err := unix.Lstat(path, &status); err != nil {
		return &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	if int(status.Uid) != os.Geteuid() || status.Mode&0o022 != 0 {
		return fmt.Errorf("other users could write to %s", path)
	}
	return nil
}

// checkAbove makes sure that nobody else can put another folder in the cache's
// place, between our look at it and the loader's.
func (c cache) checkAbove(folder string) error {
	user := os.Geteuid()
	for ; !c.vouched; folder = filepath.Dir(folder) {
		var status unix.Stat_t
		if err := unix.Lstat(folder, &status); err != nil {
			return err
		}
		writers := status.Mode & 0o022
		// By convention, a group with the user's own number has no other member.
		if int(status.Gid) == user {
			writers &^= 0o020
		}
		if writers != 0 && status.Mode&unix.S_ISVTX == 0 || int(status.Uid) != user && !isRoot(status.Uid) {
			return fmt.Errorf("other users could replace it, through %s", folder)
		}
		if folder == "/" {
			break
		}
	}
	return nil
}

// isRoot allows for a user namespace, where root's files show a stand-in as their owner.
func isRoot(uid uint32) bool {
	if uid == 0 {
		return true
	}
	standIn, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return strings.TrimSpace(string(standIn)) == strconv.Itoa(int(uid)) && !slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}
