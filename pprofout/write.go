package pprofout

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"reflect"

	"github.com/google/pprof/profile"
	"github.com/klauspost/compress/gzip"
)

// Write is the profile's own Write, but faster and in far less memory.
func Write(out io.Writer, p *profile.Profile) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	compressor, err := gzip.NewWriterLevel(buffered, 6)
	if err != nil {
		return err
	}
	return cmp.Or(writeUncompressed(compressor, p), compressor.Close(), buffered.Flush())
}

func writeUncompressed(to io.Writer, p *profile.Profile) error {
	bare, labelSets := withOnlyLabels(p)
	var encoded bytes.Buffer
	if err := bare.WriteUncompressed(&encoded); err != nil {
		return err
	}
	// A buffered writer keeps its first error for Flush.
	out := bufio.NewWriterSize(to, 64<<10)
	var labels [][]byte
	for message := encoded.Bytes(); len(message) > 0; {
		next, rest, _ := cutField(message)
		if message = rest; next.number != fieldSample {
			_, _ = out.Write(next.whole)
		} else if labels = append(labels, next.content); len(labels) == len(bare.Sample) {
			writeSamples(out, p.Sample, labels, labelSets)
		}
	}
	return out.Flush()
}

// withOnlyLabels returns a profile with an empty sample for each set of labels, and the set of each sample of p.
func withOnlyLabels(p *profile.Profile) (bare *profile.Profile, labelSets []int) {
	bare, labelSets = withoutSamples(p), make([]int, len(p.Sample))
	known := map[[3]uintptr]int{} // samples that Encode made share their maps
	for i, s := range p.Sample {
		key := [3]uintptr{reflect.ValueOf(s.Label).Pointer(), reflect.ValueOf(s.NumLabel).Pointer(), reflect.ValueOf(s.NumUnit).Pointer()}
		set, isKnown := known[key]
		if !isKnown {
			set, known[key] = len(bare.Sample), len(bare.Sample)
			bare.Sample = append(bare.Sample, &profile.Sample{Label: s.Label, NumLabel: s.NumLabel, NumUnit: s.NumUnit})
		}
		labelSets[i] = set
	}
	return bare, labelSets
}

func writeSamples(out *bufio.Writer, samples []*profile.Sample, labels [][]byte, labelSets []int) {
	var numbers, message []byte
	for i, s := range samples {
		numbers = numbers[:0]
		for _, location := range s.Location {
			numbers = binary.AppendUvarint(numbers, location.ID)
		}
		message, numbers = appendField(message[:0], fieldStack, numbers), numbers[:0]
		for _, value := range s.Value {
			numbers = binary.AppendUvarint(numbers, uint64(value))
		}
		message = append(appendField(message, fieldValues, numbers), labels[labelSets[i]]...)
		_, _ = out.Write(appendField(out.AvailableBuffer(), fieldSample, message))
	}
}
