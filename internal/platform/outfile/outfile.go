// Package outfile writes an output file so that a reader sees the old file or
// the whole new one, and a killed writer leaves no part of one. It finds out at
// the start, not after a long run, that a path cannot be written. It replaces no
// file of another kind, and none that was written since the output was created.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const oldSuffix = ".old"

// File is an output that is not yet in place.
type File struct {
	kind    Kind
	created time.Time
	wanted  string // the path that was asked for
	path    string // that, or another that has been taken in its place
	tag     string // what tells the two apart
	target  string // what Commit replaces; "" when file is the destination itself
	file    *os.File
	err     error

	// The target and its ".old" as they were when they were checked, or nil.
	present, old fs.FileInfo
	draft        *os.File // the present file, if Draft wrote it
	reserved     bool
}

// Create starts an output to path. It follows symbolic links. A device, a pipe
// or an open descriptor (/dev/stdout) is written directly; as in a shell,
// opening a named pipe waits for its reader.
func Create(path string, kind Kind) (*File, error) {
	f := &File{kind: kind, created: time.Now(), wanted: path, path: path}
	if err := f.open(); err != nil {
		return nil, f.describe(err)
	}
	return f, nil
}

// Probe finds out whether a new file could be written under a name like path.
func Probe(path string) error {
	file, err := Create(path, Fresh)
	if err == nil {
		file.Discard()
	}
	return err
}

func (f *File) open() error {
	if f.path == "" {
		return errors.New("the name is empty")
	}
	info, err := os.Stat(f.path)
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if exists && info.IsDir() {
		return errors.New("it is a folder")
	}
	target, isDescriptor := resolve(f.path)
	if isDescriptor || exists && !info.Mode().IsRegular() {
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY, 0)
		return err
	}
	if _, err := os.Stat(folderOf(target)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the folder %s does not exist", folderOf(target))
	}
	if err := f.aimAt(target); err != nil {
		return err
	}
	f.file, err = CreateNameless(folderOf(target), 0o666)
	if err == nil && exists {
		// A file that was made private stays so. Not every file system has modes.
		_ = f.file.Chmod(info.Mode().Perm())
	}
	return err
}

// Write adds to the output. After an error, Commit fails too.
func (f *File) Write(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	if f.reserved {
		_, f.reserved = f.file.Truncate(0), false
	}
	n, err := f.file.Write(p)
	f.err = f.describe(err)
	return n, f.err
}

// Commit puts the output in place, and keeps the file that it replaces under
// the same name with ".old" added.
func (f *File) Commit() error {
	defer f.Discard()
	if f.err == nil {
		// Pipes and terminals have nothing to sync.
		if err := f.file.Sync(); !errors.Is(err, unix.EINVAL) {
			f.err = f.describe(err)
		}
	}
	if err := f.Reveal(); err != nil {
		return err
	}
	return f.describe(f.file.Close())
}

// Reveal puts the output in place now, for a format that can be read up to any
// point. Later writes add to it, and Discard leaves it.
func (f *File) Reveal() error {
	if f.err != nil || f.target == "" {
		return f.err
	}
	named, err := f.place(f.file)
	f.err = f.describe(err)
	if err == nil {
		f.file, f.target = named, ""
	}
	return f.err
}

// Draft puts a whole provisional version in place, which the next, or Commit, takes the
// place of. A failure leaves the output as it was. A pipe or a device gets no draft.
func (f *File) Draft(write func(io.Writer) error) error {
	if f.target == "" {
		return nil
	}
	info, err := f.file.Stat()
	if err != nil {
		return f.describe(err)
	}
	draft, err := CreateNameless(folderOf(f.target), info.Mode().Perm())
	if err != nil {
		return f.describe(err)
	}
	var named *os.File
	if err = errors.Join(write(draft), draft.Sync()); err == nil {
		named, err = f.place(draft)
	}
	if err != nil {
		_ = draft.Close()
		return f.describe(err)
	}
	f.draft = named
	f.present, _ = named.Stat()
	return nil
}

// Reserve sets room on the disk aside, if it can, until the first write.
func (f *File) Reserve(size int64) {
	f.reserved = f.target != "" && unix.Fallocate(int(f.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) == nil
}

// Discard gives up the output. After Commit it does nothing, so it can be deferred.
func (f *File) Discard() {
	_ = f.file.Close() // what it held is in place already, or unwanted
	_ = f.draft.Close()
	f.err = f.describe(fs.ErrClosed)
}

// describe names the user's path in place of the temporary ones.
func (f *File) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", f.path, cause(err))
}

// cause strips the operation and the paths that package os puts on an error.
func cause(err error) error {
	switch err.(type) { //nolint:errorlint // only the outermost layer is to go
	case *fs.PathError, *os.LinkError:
		return errors.Unwrap(err)
	}
	return err
}
