package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// checkReplaceable finds the reasons for which replacing an existing file
// would fail, or would override its permissions.
func checkReplaceable(target string) error {
	if err := unix.Faccessat(unix.AT_FDCWD, target, unix.R_OK|unix.W_OK, unix.AT_EACCESS); err != nil {
		return err
	}
	if err := checkRenameOver(target); err != nil {
		return err
	}
	old := target + oldSuffix
	if err := checkRenameOver(old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot keep the present file as %s: %w", old, cause(err))
	}
	return nil
}

func checkRenameOver(name string) error {
	var file, folder unix.Stat_t
	if err := unix.Lstat(name, &file); err != nil {
		return err
	}
	if err := unix.Stat(folderOf(name), &folder); err != nil {
		return err
	}
	user := uint32(os.Geteuid())
	switch {
	case file.Mode&unix.S_IFMT == unix.S_IFDIR:
		return errors.New("it is a folder")
	case folder.Mode&unix.S_ISVTX != 0 && user != 0 && user != file.Uid && user != folder.Uid:
		return fmt.Errorf("it belongs to another user: %w", fs.ErrPermission)
	case isMountPoint(name):
		return errors.New("it is a mount point, which cannot be replaced; mount its folder instead")
	}
	return nil
}

func isMountPoint(name string) bool {
	var status unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, unix.AT_SYMLINK_NOFOLLOW, 0, &status)
	return err == nil && status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// CreateNameless makes a file in folder, which ends in a slash, that vanishes when it is closed.
func CreateNameless(folder string, mode fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(folder, os.O_RDWR|unix.O_TMPFILE, mode)
	if err != nil {
		// NFS, for one, has no O_TMPFILE. Any other cause shows again here.
		return createUnlinked(folder, mode)
	}
	return file, nil
}

func createUnlinked(folder string, mode fs.FileMode) (*os.File, error) {
	name := temporaryName(folder)
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(name); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func temporaryName(folder string) string { return folder + ".gpublame-" + rand.Text() }

// errTaken says that a name is now another writer's.
var errTaken = errors.New("the name is taken")

// replace gives a nameless file the target's name, and returns what to go on writing
// to. Once its data is on disk, no failure deletes it: it may have taken days to record.
func (f *File) replace(file *os.File) (*os.File, error) {
	_, err := os.Lstat(f.target)
	isFree := err != nil
	if !isFree {
		release, ok := f.claim()
		if !ok {
			return nil, errTaken
		}
		defer release()
	}
	// Neither of those is worth the file that it would push out.
	keepsOld := !isFree && f.draft == nil && f.present.Size() > 0
	if keepsOld && !IsUnchanged(f.target+oldSuffix, f.old) {
		return nil, errTaken
	}
	// These two use no temporary name, which a killed writer would leave behind. Not
	// every file system can do them.
	_ = lock(file)
	if isFree && link(file, f.target) == nil || keepsOld && exchange(file, f.target) {
		return file, nil
	}

	name, err := duplicate(file, folderOf(f.target))
	if err != nil {
		return nil, err
	}
	named := file
	if info, _ := file.Stat(); !IsUnchanged(name, info) {
		named, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		_ = lock(named)
	}
	if err == nil && keepsOld {
		err = keepOld(f.target)
	}
	if err == nil {
		err = rename(name, f.target, !isFree)
	}
	unused := named
	if err == nil {
		unused = file
	}
	if named != file {
		_ = unused.Close()
	}
	if errors.Is(err, errTaken) {
		_ = os.Remove(name)
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w; the output is in %s", cause(err), name)
	}
	return named, nil
}

// claim reports whether the target is still the file that was checked, and keeps other
// writers off it. Each holds a lock on a file for as long as it may add to it.
func (f *File) claim() (release func(), ok bool) {
	if f.draft != nil {
		return func() {}, IsUnchanged(f.target, f.present)
	}
	// NFS locks only a file that is open for writing.
	present, err := os.OpenFile(f.target, os.O_RDWR|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, false
	}
	if errors.Is(lock(present), unix.EWOULDBLOCK) || f.present == nil || !IsUnchanged(f.target, f.present) {
		_ = present.Close()
		return nil, false
	}
	return func() { _ = present.Close() }, true
}

func lock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// IsUnchanged reports whether a path holds the file that it held before, or nothing.
func IsUnchanged(path string, before fs.FileInfo) bool {
	now, err := os.Lstat(path)
	return err != nil || before != nil && os.SameFile(now, before) && now.Size() == before.Size() && now.ModTime().Equal(before.ModTime())
}

// exchange makes a file the target, and the target its ".old".
func exchange(file *os.File, target string) bool {
	old := target + oldSuffix
	_ = unix.Unlink(old)
	return link(file, old) == nil && unix.Renameat2(unix.AT_FDCWD, old, unix.AT_FDCWD, target, unix.RENAME_EXCHANGE) == nil
}

func rename(name, target string, mayReplace bool) error {
	if !mayReplace {
		// NFS can refuse a name that is in use only to a link.
		if err := os.Link(name, target); err == nil {
			return os.Remove(name)
		} else if errors.Is(err, fs.ErrExist) {
			return errTaken
		}
	}
	return os.Rename(name, target)
}

func link(file *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}

// keepOld gives target, if it exists, a second name.
func keepOld(target string) error {
	// O_NONBLOCK, in case a named pipe has appeared there since Create.
	file, err := os.OpenFile(target, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var name string
	if err == nil {
		defer file.Close() //nolint:errcheck // only read
		name, err = duplicate(file, folderOf(target))
	}
	if err == nil {
		// A rename between two names of one file leaves both.
		defer os.Remove(name) //nolint:errcheck // usually gone
		err = os.Rename(name, target+oldSuffix)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the present file as %s: %w", target+oldSuffix, cause(err))
	}
	return nil
}

// duplicate puts the content of file under a temporary name in folder: by a
// hard link where that is possible, else by a copy.
func duplicate(file *os.File, folder string) (string, error) {
	name := temporaryName(folder)
	if link(file, name) == nil {
		return name, nil
	}
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	copied, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return "", err
	}
	_, err = io.Copy(copied, io.NewSectionReader(file, 0, info.Size()))
	if err = cmp.Or(err, copied.Sync(), copied.Close()); err != nil {
		_ = os.Remove(name) // the first error says more
		return "", err
	}
	return name, nil
}
