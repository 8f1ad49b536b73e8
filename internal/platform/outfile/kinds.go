package outfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// Kind is a sort of file that gpublame writes. An output replaces only a file of its
// own kind, or an empty one, so that a slip such as --keep train.py destroys nothing.
type Kind struct {
	name    string
	gzipped bool
	start   string // a regular expression
	mark    string // somewhere after that, if the start is that of other tools' files too
}

// The kinds. Each must go on matching what earlier versions wrote.
var (
	Profile   = Kind{name: "a gpublame profile", gzipped: true, start: `\x0a[\x02-\x0a]\x08`, mark: "#gpublame profile format"}
	Recording = Kind{name: "a gpublame recording", start: `.gpublame\r\n\x1a`}
	Timeline  = Kind{name: "a timeline", gzipped: true, start: `\x0a\x04\x50\x01\x68\x01`}
	Report    = Kind{name: "a gpublame report", start: `[A-Z][A-Z -]+  (?s:.*)\s(ran\sfor|Wall\stime)\s\d|.+ ran for [\d.]+ [num]?s\b(?s:.*)\s(CUDA|GPU|host\sthreads)\s` +
		`|\{\n  "version": \d+,\n(?s:.*)"program": |<!doctype html>(?s:.*) gpublame</title>`}
	TraceLog = Kind{name: "a log of gpublame trace", start: `\d+/\d+ \d+\.\d{6} [| ]*\w+\(|# \d+/\d+ has been in \w+\(` +
		`|\{"pid":\d+,"tid":\d+,"start_ns":.*"function":|\{"function":"\w+","calls":| +calls +failed +total +own`}
	// The user may have taken its comments out.
	AllowList     = Kind{name: "an allow-list", start: `(?s:.*)# The sync points that 'gpublame check|\x{feff}?(\s*#.*\n)*\s*\S+[ \t].*[ \t]cu(da)?[A-Z]\w+([ \t]+\d+)?\s*(#|\n|$)`}
	FunctionTable = Kind{name: "a table of functions", start: `\x{feff}?(#.*\n)*table\t`}
	// Module is named after its content, so whatever else has its name is a damaged copy.
	Module = Kind{name: "a module"}
	// Fresh replaces nothing, and takes another name if its own is in use.
	Fresh = Kind{}
)

// check finds out whether a file, if there is one, may be replaced.
func (k Kind) check(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	if info, err := file.Stat(); err != nil || info.Mode().IsRegular() && (info.Size() == 0 || k.matches(file)) {
		return err
	}
	return fmt.Errorf("%s exists, and is not %s; choose another name, or delete it first", path, k.name)
}

func (k Kind) matches(in io.Reader) bool {
	if k.gzipped {
		var err error
		if in, err = gzip.NewReader(in); err != nil {
			return false
		}
	}
	const startSize = 4096
	content := bufio.NewReaderSize(in, 64<<10)
	start, _ := content.Peek(startSize)
	return regexp.MustCompile(`\A(?:`+k.start+`)`).Match(start) && mayContain(content, []byte(k.mark))
}

// mayContain is true too of a stream that is damaged before the mark comes.
func mayContain(in *bufio.Reader, mark []byte) bool {
	for {
		block, err := in.Peek(in.Size())
		if bytes.Contains(block, mark) {
			return true
		} else if err != nil {
			return !errors.Is(err, io.EOF)
		}
		_, _ = in.Discard(len(block) - len(mark))
	}
}
