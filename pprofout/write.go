package pprofout

import (
	"cmp"
	"io"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Write is the profile's own Write, with a faster compressor.
func Write(out io.Writer, p *profile.Profile) error {
	compressor, err := gzip.NewWriterLevel(out, 6)
	if err != nil {
		return err
	}
	return cmp.Or(p.WriteUncompressed(compressor), compressor.Close())
}
