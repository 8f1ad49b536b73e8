package pprofout

import (
	"bufio"
	"cmp"
	"io"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Write is the profile's own Write, with a faster compressor.
func Write(out io.Writer, p *profile.Profile) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	compressor, err := gzip.NewWriterLevel(buffered, 6)
	if err != nil {
		return err
	}
	return cmp.Or(p.WriteUncompressed(compressor), compressor.Close(), buffered.Flush())
}
