package main

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io"
	"strings"
)

const debControl = `Package: gpublame
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Depends: libc6 (>= 2.%d)
Suggests: gcc, libc6-dev
Section: devel
Priority: optional
Description: %s
 gpublame records an unmodified program as an ordinary user, with its C++ and
 Python stacks. It writes a pprof profile, and says what to fix and what that
 will gain. A C compiler is needed only to wrap libraries of your own.
`

// writeDeb writes the ar archive that deb(5) describes.
func writeDeb(out io.Writer, c contents) error {
	var files []file
	var sums []byte
	kilobytes := 0
	for _, f := range c.tree() {
		f = asDebianHasIt(f)
		files, sums = append(files, f), fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), f.path)
		kilobytes += (len(f.data) + 1023) / 1024
	}
	fields := fmt.Appendf(nil, debControl, c.version, c.arch.name, c.maintainer, kilobytes, oldestGlibc, summary)
	var control, data bytes.Buffer
	if err := writeTar(&control, "./", []file{{path: "control", data: fields}, {path: "md5sums", data: sums}}, c.time); err != nil {
		return err
	}
	if err := writeTar(&data, "./", files, c.time); err != nil {
		return err
	}
	archive := bytes.NewBufferString("!<arch>\n")
	for _, member := range []file{{path: "debian-binary", data: []byte("2.0\n")}, {path: "control.tar.gz", data: control.Bytes()}, {path: "data.tar.gz", data: data.Bytes()}} {
		size := len(member.data)
		fmt.Fprintf(archive, "%-16s%-12d0     0     100644  %-10d`\n%s%s", member.path, c.time.Unix(), size, member.data, strings.Repeat("\n", size%2))
	}
	_, err := archive.WriteTo(out)
	return err
}

func asDebianHasIt(f file) file {
	if strings.HasPrefix(f.path, manFolder) {
		var page bytes.Buffer
		compressed, _ := gzip.NewWriterLevel(&page, gzip.BestCompression)
		_, _ = compressed.Write(f.data)
		_ = compressed.Close()
		f.path, f.data = f.path+".gz", page.Bytes()
	}
	f.path = "usr/" + strings.Replace(f.path, zshFolder, "share/zsh/vendor-completions/", 1)
	return f
}
