package main

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"time"
)

func writeTarball(out io.Writer, c contents) error {
	return writeTar(out, fmt.Sprintf("gpublame-%s-linux-%s/", c.version, c.arch.name), c.tree(), c.time)
}

func (f file) mode() int64 {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// writeTar writes a .tar.gz of root's files, with an entry for each folder before what it holds.
func writeTar(out io.Writer, prefix string, files []file, modified time.Time) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	add := func(kind byte, name string, mode int64, data []byte) error {
		err := archive.WriteHeader(&tar.Header{
			Typeflag: kind, Name: name, Mode: mode, Size: int64(len(data)), ModTime: modified, Uname: "root", Gname: "root", Format: tar.FormatGNU,
		})
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	folders := map[string]bool{}
	for _, f := range files {
		name := prefix + f.path
		for i, c := range name {
			if folder := name[:i+1]; c == '/' && !folders[folder] {
				folders[folder] = true
				if err := add(tar.TypeDir, folder, 0o755, nil); err != nil {
					return err
				}
			}
		}
		if err := add(tar.TypeReg, name, f.mode(), f.data); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), compressed.Close())
}
