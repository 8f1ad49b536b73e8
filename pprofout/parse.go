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
	p, err := readProfile(in)
	if err != nil {
		return nil, err
	}
	return Decode(p)
}

// readProfile is profile.Parse, which would take in any amount of anything.
func readProfile(in *bufio.Reader) (*profile.Profile, error) {
	data, err := readEntries(in, mostBytes, mostEntries)
	if _, isLimit := errors.AsType[limitError](err); isLimit {
		return nil, err
	}
	var p *profile.Profile
	if err == nil {
		p, err = profile.ParseUncompressed(data)
	}
	if err == nil {
		err = p.CheckValid()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut off")
	}
	if err != nil {
		return nil, fmt.Errorf("this is neither a recording nor a whole profile: %.200w", err)
	}
	return p, nil
}

// Of profile.proto, and of how protocol buffers are written.
const (
	fieldSample, fieldLocation, lastField = 2, 4, 127
	wireNumber, wireBytes                 = 0, 2
)

// readEntries returns the message, and stops at the first sign that it is foreign or too large.
func readEntries(in *bufio.Reader, mostBytes, mostEntries int) ([]byte, error) {
	mostParts := 8 * mostEntries // labels and other fields of samples and locations
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		inflated, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReader(inflated)
	}
	var data []byte
	for entries, parts := 0, 0; ; entries++ {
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
		if data = binary.AppendUvarint(binary.AppendUvarint(data, tag), size); wire == wireNumber {
			size = 0
		}
		switch {
		case size > mostEntryBytes:
			return nil, limitError{"bytes in one name or sample", mostEntryBytes}
		case len(data)+int(size) > mostBytes:
			return nil, limitError{"bytes, decompressed", int64(mostBytes)}
		case entries == mostEntries:
			return nil, limitError{"samples, locations and names", int64(mostEntries)}
		case parts > mostParts:
			return nil, limitError{"labels and lines", int64(mostParts)}
		}
		start, end := len(data), len(data)+int(size)
		if end > cap(data) {
			data = slices.Grow(data, max(int(size), min(start, mostBytes-start)))
		}
		data = data[:end]
		if _, err := io.ReadFull(in, data[start:]); err != nil {
			return nil, err
		}
		if field == fieldSample || field == fieldLocation {
			parts += countFields(data[start:])
		}
	}
}

// countFields takes what it cannot read for fields of the least size.
func countFields(message []byte) (count int) {
	for ; len(message) > 0; count++ {
		size, length := binary.Uvarint(message[1:])
		switch wire := message[0] & 0x87; {
		case length > 0 && wire == wireNumber:
			message = message[1+length:]
		case length > 0 && wire == wireBytes && size <= uint64(len(message)-1-length):
			message = message[1+length+int(size):]
		default:
			return count + len(message)/2
		}
	}
	return count
}
