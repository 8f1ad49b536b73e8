package torchtrace

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PrefixSize is how many bytes IsJSON needs.
const PrefixSize = 4096

const bufferSize = 256 << 10

// IsJSON reports whether a file that starts with prefix holds JSON, gzipped or not.
func IsJSON(prefix []byte) bool {
	start := bytes.TrimLeft(firstBytes(prefix), " \t\r\n")
	return len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

// IsArchive reports whether it is a tar or zip file, as the traces of a job are passed around.
func IsArchive(prefix []byte) bool {
	const tarMagicAt = 257
	start := firstBytes(prefix)
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start[min(len(start), tarMagicAt):], []byte("ustar"))
}

// IsOtherJSON reports whether a file is surely no trace. One that is cut short, or empty, may be.
func IsOtherJSON(in io.Reader) bool {
	text, err := textOf(bufio.NewReader(in))
	if err != nil {
		return false
	}
	// The metadata before the events lists every process group.
	const longestHead = 4 << 20
	head, err := io.ReadAll(io.LimitReader(text, longestHead))
	isSign := func(key string) bool { return bytes.Contains(head, []byte(key)) }
	return err == nil && len(head) > 0 && !slices.ContainsFunc([]string{`"traceEvents"`, `"schemaVersion"`, `"ph"`}, isSign)
}

func firstBytes(prefix []byte) []byte {
	text, err := textOf(bufio.NewReader(bytes.NewReader(prefix)))
	if err != nil {
		return nil
	}
	// A prefix ends in mid-stream, so an error is expected.
	start, _ := io.ReadAll(io.LimitReader(text, PrefixSize))
	return start
}

// textOf undoes gzip and a byte order mark.
func textOf(in *bufio.Reader) (io.Reader, error) {
	var text io.Reader = in
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if text, err = gzip.NewReader(in); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
}

// rereader lets a decoder that has failed hand back what it had read ahead.
type rereader struct {
	in     io.Reader
	ahead  []byte
	offset int64 // of the next byte, in the text
}

func (r *rereader) Read(into []byte) (n int, err error) {
	if len(r.ahead) > 0 {
		n = copy(into, r.ahead)
		r.ahead = r.ahead[n:]
	} else {
		n, err = r.in.Read(into)
	}
	r.offset += int64(n)
	return n, err
}

func (r *rereader) unread(text []byte) {
	r.ahead, r.offset = append(bytes.Clone(text), r.ahead...), r.offset-int64(len(text))
}
