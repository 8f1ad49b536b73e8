package main

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
)

func wheelTag(arch architecture) string {
	return fmt.Sprintf("py3-none-manylinux_2_%d_%s", oldestGlibc, arch.gnu)
}

// writeWheel makes the binary the wheel's script, so that no Python stands between
// a shell and gpublame to change what the program inherits.
func writeWheel(out io.Writer, c contents) error {
	stem := "gpublame-" + c.version
	info := stem + ".dist-info/"
	files := []file{{path: stem + ".data/scripts/gpublame", data: c.binary, executable: true}}
	for _, f := range c.shared {
		files = append(files, file{path: stem + ".data/data/" + f.path, data: f.data})
	}
	files = append(files, []file{
		{path: info + noticesName, data: c.notices},
		{path: info + "METADATA", data: fmt.Appendf(nil, "Metadata-Version: 2.1\nName: gpublame\nVersion: %s\nSummary: %s\n", c.version, summary)},
		{path: info + "WHEEL", data: fmt.Appendf(nil, "Wheel-Version: 1.0\nGenerator: gpublame\nRoot-Is-Purelib: false\nTag: %s\n", wheelTag(c.arch))},
	}...)
	record := file{path: info + "RECORD"}
	for _, f := range files {
		sum := sha256.Sum256(f.data)
		record.data = fmt.Appendf(record.data, "%s,sha256=%s,%d\n", f.path, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.data))
	}
	record.data = fmt.Appendf(record.data, "%s,,\n", record.path)

	archive := zip.NewWriter(out)
	for _, f := range append(files, record) {
		header := zip.FileHeader{Name: f.path, Method: zip.Deflate, Modified: c.time}
		header.SetMode(fs.FileMode(f.mode()))
		entry, err := archive.CreateHeader(&header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
