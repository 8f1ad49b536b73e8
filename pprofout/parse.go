package pprofout

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"gpublame/internal/run"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// The limits bound what a file can make its reader do.
const (
	mostBytes      = 512 << 20 // decompressed
	mostEntryBytes = 2 << 20
	mostEntries    = 8 << 20 // samples, locations, functions and names
)

type limitError struct {
	what string
	most int64
}

func (e limitError) Error() string {
	return fmt.Sprintf("the profile is above gpublame's limit of %d %s", e.most, e.what)
}

var errNoProfile = errors.New("it holds something else")

// Read returns the run in a profile's file.
func Read(in *bufio.Reader) (*run.Run, error) {
	p, samples, err := readProfile(in)
	if err != nil {
		return nil, err
	}
	return decode(p, samples.count, func(visit sampleVisitor) error { return samples.unpack(p, visit) })
}

// readProfile is profile.Parse, which would take in any amount of anything. The
// profile's own samples are only the sets of labels.
func readProfile(in *bufio.Reader) (*profile.Profile, *packedSamples, error) {
	samples := new(packedSamples)
	data, err := readEntries(in, samples, mostBytes, mostEntries)
	if _, isLimit := errors.AsType[limitError](err); isLimit {
		return nil, nil, err
	}
	var p *profile.Profile
	if err == nil {
		p, err = profile.ParseUncompressed(data)
	}
	if err == nil {
		err = withoutSamples(p).CheckValid()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut off")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("this is neither a recording nor a whole profile: %.200w", err)
	}
	return p, samples, nil
}

// readEntries returns the message less its samples, and stops at the first sign that it is foreign or too large.
func readEntries(in *bufio.Reader, samples *packedSamples, mostBytes, mostEntries int) ([]byte, error) {
	mostParts := 8 * mostEntries // labels and other fields of samples and locations
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		inflated, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(inflated)
	}
	var data, content []byte
	for entries, parts, bytes := 0, 0, 0; ; entries++ {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return data, nil
		}
		tag, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		field, wire := tag>>3, tag&7
		if field == 0 || field > lastField || wire != wireNumber && wire != wireBytes {
			return nil, errNoProfile
		}
		size, err := binary.ReadUvarint(in)
		if err != nil {
			return nil, err
		}
		before := len(data)
		if needed := 2*binary.MaxVarintLen64 + int(min(size, mostEntryBytes)); wire == wireBytes && before+needed > cap(data) {
			data = slices.Grow(data, max(needed, min(before, mostBytes-before))) // append would grow it in many small steps
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, tag), size)
		if bytes += len(data) - before; wire == wireNumber {
			size = 0
		}
		switch {
		case size > mostEntryBytes:
			return nil, limitError{"bytes in one name or sample", mostEntryBytes}
		case bytes+int(size) > mostBytes:
			return nil, limitError{"bytes, decompressed", int64(mostBytes)}
		case entries == mostEntries:
			return nil, limitError{"samples, locations and names", int64(mostEntries)}
		case parts > mostParts:
			return nil, limitError{"labels and lines", int64(mostParts)}
		}
		content, bytes = slices.Grow(content[:0], int(size))[:size], bytes+int(size)
		if _, err := io.ReadFull(in, content); err != nil {
			return nil, err
		}
		if field == fieldSample || field == fieldLocation {
			parts += countFields(content)
		}
		if field != fieldSample || wire != wireBytes {
			data = append(data, content...)
		} else if data, err = samples.add(data[:before], content); err != nil {
			return nil, err
		}
	}
}

// countFields takes what it cannot read for fields of the least size.
func countFields(message []byte) (count int) {
	for ; len(message) > 0; count++ {
		_, rest, ok := cutField(message)
		if !ok {
			return count + len(message)/2
		}
		message = rest
	}
	return count
}
