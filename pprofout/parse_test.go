package pprofout

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// endless repeats a piece for ever.
type endless struct {
	piece []byte
	read  int
}

func (e *endless) Read(into []byte) (int, error) {
	size := copy(into, e.piece[e.read%len(e.piece):])
	e.read += size
	return size, nil
}

func entry(field byte, content []byte) []byte {
	return append(binary.AppendUvarint([]byte{field<<3 | wireBytes}, uint64(len(content))), content...)
}

func gzipped(data []byte) []byte {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	_, _ = compressor.Write(data)
	_ = compressor.Close()
	return file.Bytes()
}

func wantRefusal(t *testing.T, in io.Reader, want string) {
	t.Helper()
	if _, err := Read(bufio.NewReader(in)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}

// The members of a gzip file add up, so each of these is a bomb with no end.
func TestEndlessFilesAreRefused(t *testing.T) {
	const fieldName, fieldLabel = 6, 3
	for want, piece := range map[string][]byte{
		"it holds something else":          make([]byte, 1<<16),
		"8388608 bytes, decompressed":      entry(fieldName, make([]byte, 1<<20)),
		"2097152 bytes in one name":        entry(fieldName, make([]byte, mostEntryBytes+1)),
		"100 samples, locations and names": entry(fieldSample, nil),
		"800 labels and lines":             entry(fieldSample, bytes.Repeat(entry(fieldLabel, nil), 20)),
	} {
		if _, err := readEntries(bufio.NewReader(&endless{piece: gzipped(piece)}), 8<<20, 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
	wantRefusal(t, &endless{piece: []byte{0}}, "it holds something else")
}

func encoded(t *testing.T, p *profile.Profile) []byte {
	var file bytes.Buffer
	if err := p.Write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestSpoiltProfilesAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*profile.Profile){
		`a value of "launches" is -1`: func(p *profile.Profile) { p.Sample[0].Value[0] = -1 },
		"is 9223372036854775807":      func(p *profile.Profile) { p.Sample[0].Value[0] = math.MaxInt64 },
		"upgrade gpublame":            func(p *profile.Profile) { p.Comments[0] += "00" },
		"frames in a stack": func(p *profile.Profile) {
			p.Location[0].Line = slices.Repeat(p.Location[0].Line[:1], 1025)
			p.Sample[0].Location = slices.Repeat(p.Location[:1], 1024)
		},
	} {
		p := largeScene(1).build(t)
		spoil(p)
		wantRefusal(t, bytes.NewReader(encoded(t, p)), want)
	}
}

func TestACutProfileIsNeverTakenForAWholeOne(t *testing.T) {
	file := encoded(t, largeScene(1).build(t))
	if _, err := Read(bufio.NewReader(bytes.NewReader(file))); err != nil {
		t.Fatal(err)
	}
	for size := 2; size < len(file); size++ {
		wantRefusal(t, bytes.NewReader(file[:size]), "it is cut off")
	}
}
