package timeline

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"
)

// fields is a decoded protobuf message. Each value is a uint64 or a []byte.
type fields map[uint64][]any

func decode(data []byte) fields {
	f := fields{}
	varint := func() uint64 {
		value, n := binary.Uvarint(data)
		data = data[n:]
		return value
	}
	for len(data) > 0 {
		var value any
		tag := varint()
		switch tag & 7 {
		case 0:
			value = varint()
		case 1:
			value, data = binary.LittleEndian.Uint64(data), data[8:]
		default:
			size := varint()
			value, data = data[:size], data[size:]
		}
		f[tag>>3] = append(f[tag>>3], value)
	}
	return f
}

func field[T any](f fields, number uint64) (none T) {
	if len(f[number]) == 0 {
		return none
	}
	return f[number][0].(T)
}

type slice struct {
	track, name string
	start, end  uint64
	notes       map[string]string
}

func (s *slice) String() string { return fmt.Sprintf("%s: %s %d-%d", s.track, s.name, s.start, s.end) }

type imported struct {
	slices []*slice
	arrows []string
}

// importTrace reads a trace by Perfetto's rules: events are sorted by time, an end
// closes its track's innermost slice, and a flow links each slice to the one before,
// pointing at the one that starts later. Its field numbers are written out, as a
// check on those of perfetto.go.
func importTrace(t *testing.T, compressed []byte) imported {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	tracks, texts := map[uint64]string{}, map[[2]uint64]string{}
	var events []fields
	for i, raw := range decode(data)[1] {
		packet := decode(raw.([]byte))
		if flags := field[uint64](packet, 13); field[uint64](packet, 10) != 1 || flags != uint64(min(i+1, 2)) {
			t.Fatalf("packet %d is %v; want sequence 1, whose state the first packet clears and the others need", i, packet)
		}
		for table, entries := range decode(field[[]byte](packet, 12)) {
			entry := decode(entries[0].([]byte))
			texts[[2]uint64{table, field[uint64](entry, 1)}] = string(field[[]byte](entry, 2))
		}
		if track := decode(field[[]byte](packet, 60)); len(track) > 0 {
			tracks[field[uint64](track, 1)] = tracks[field[uint64](track, 5)] + "/" + string(field[[]byte](track, 2))
		}
		if len(packet[11]) > 0 {
			events = append(events, packet)
		}
	}
	slices.SortStableFunc(events, func(a, b fields) int { return cmp.Compare(field[uint64](a, 8), field[uint64](b, 8)) })

	var result imported
	open, flows := map[uint64][]*slice{}, map[any]*slice{}
	for _, packet := range events {
		time, event := field[uint64](packet, 8), decode(field[[]byte](packet, 11))
		kind, track := field[uint64](event, 9), field[uint64](event, 11)
		if kind == 2 {
			last := len(open[track]) - 1
			open[track][last].end, open[track] = time, open[track][:last]
			continue
		}
		s := &slice{tracks[track], texts[[2]uint64{2, field[uint64](event, 10)}] + string(field[[]byte](event, 23)), time, time, map[string]string{}}
		for _, raw := range event[4] {
			note := decode(raw.([]byte))
			s.notes[texts[[2]uint64{3, field[uint64](note, 1)}]] = cmp.Or(texts[[2]uint64{29, field[uint64](note, 17)}], fmt.Sprint(field[uint64](note, 3)))
		}
		if result.slices = append(result.slices, s); kind == 1 {
			open[track] = append(open[track], s)
		}
		for _, flow := range event[47] {
			if from := flows[flow]; from != nil {
				result.arrows = append(result.arrows, fmt.Sprintf("%s@%d > %s@%d", from.name, from.start, s.name, s.start))
			}
			flows[flow] = s
		}
	}
	for _, left := range open {
		if len(left) > 0 {
			t.Errorf("%v never ends", left)
		}
	}
	return result
}
