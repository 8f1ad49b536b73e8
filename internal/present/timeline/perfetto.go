package timeline

import (
	"encoding/binary"
	"io"

	"gpublame/attribution/event"
)

// Field numbers and values of Perfetto's trace format, each after its message's name.
const (
	tracePacket = 1

	packetTimestamp  = 8
	packetSequence   = 10
	packetEvent      = 11
	packetInterned   = 12
	packetFlags      = 13
	packetTrack      = 60
	flagStateCleared = 1
	flagNeedsState   = 2

	eventAnnotation = 4
	eventType       = 9
	eventName       = 10
	eventTrack      = 11
	eventOwnName    = 23 // not interned
	eventFlow       = 47
	typeBegin       = 1
	typeEnd         = 2
	typeInstant     = 3

	trackID         = 1
	trackName       = 2
	trackParent     = 5
	trackChildOrder = 11
	trackRank       = 12
	orderByRank     = 3

	annotationName = 1
	annotationUint = 3
	annotationText = 17

	internedEventNames      = 2
	internedAnnotationNames = 3
	internedAnnotationTexts = 29
	entryID                 = 1
	entryText               = 2
)

// message is an encoded protobuf message. Joining two joins their fields.
type message []byte

func (m message) varint(field, value uint64) message {
	return binary.AppendUvarint(binary.AppendUvarint(m, field<<3), value)
}

func (m message) fixed64(field, value uint64) message {
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(m, field<<3|1), value)
}

func (m message) bytes(field uint64, value []byte) message {
	return append(binary.AppendUvarint(binary.AppendUvarint(m, field<<3|2), uint64(len(value))), value...)
}

const blockSize = 256 << 10

// trace writes packets. Perfetto sorts them by time, and keeps the order of ties.
type trace struct {
	out                    io.Writer
	err                    error
	pending, packet, event message
	interned               map[internedText]uint64
	lastID                 uint64 // of tracks and flows
}

type internedText struct {
	table uint64
	text  string
}

func newTrace(out io.Writer) *trace {
	t := &trace{out: out, interned: map[internedText]uint64{}}
	t.write(nil, flagStateCleared)
	return t
}

func (t *trace) newID() uint64 {
	t.lastID++
	return t.lastID
}

func (t *trace) write(packet message, flags uint64) {
	t.packet = packet.varint(packetSequence, 1).varint(packetFlags, flags)
	if t.pending = t.pending.bytes(tracePacket, t.packet); len(t.pending) >= blockSize {
		_ = t.flush()
	}
}

// flush returns the first error that writing has met.
func (t *trace) flush() error {
	if t.err == nil {
		_, t.err = t.out.Write(t.pending)
	}
	t.pending = t.pending[:0]
	return t.err
}

// addTrack returns a new track's id. Perfetto shows siblings by rank, and those of one name as one.
func (t *trace) addTrack(name string, parent, rank uint64) uint64 {
	id := t.newID()
	track := message{}.varint(trackID, id).bytes(trackName, []byte(event.Printable(name))).varint(trackRank, rank)
	if parent != 0 {
		track = track.varint(trackParent, parent)
	} else {
		track = track.varint(trackChildOrder, orderByRank)
	}
	t.write(t.packet[:0].bytes(packetTrack, track), flagNeedsState)
	return id
}

// intern writes a text the first time that it is used, and returns its id.
func (t *trace) intern(table uint64, text string) uint64 {
	id, known := t.interned[internedText{table, text}]
	if !known {
		id = uint64(len(t.interned) + 1)
		t.interned[internedText{table, text}] = id
		entry := message{}.varint(entryID, id).bytes(entryText, []byte(event.Printable(text)))
		t.write(t.packet[:0].bytes(packetInterned, message{}.bytes(table, entry)), flagNeedsState)
	}
	return id
}

// name returns the field that names an event.
func (t *trace) name(name string) message {
	return message{}.varint(eventName, t.intern(internedEventNames, name))
}

// note returns the field that annotates an event, or none if the text is empty.
func (t *trace) note(key, text string) message {
	if text == "" {
		return nil
	}
	annotation := message{}.varint(annotationName, t.intern(internedAnnotationNames, key)).varint(annotationText, t.intern(internedAnnotationTexts, text))
	return message{}.bytes(eventAnnotation, annotation)
}

// appendNumber annotates an event with a number.
func (t *trace) appendNumber(fields message, key string, value uint64) message {
	var room [32]byte
	return fields.bytes(eventAnnotation, message(room[:0]).varint(annotationName, t.intern(internedAnnotationNames, key)).varint(annotationUint, value))
}

func (t *trace) addEvent(kind, track uint64, time int64, fields ...message) {
	t.event = t.event[:0].varint(eventType, kind).varint(eventTrack, track)
	for _, field := range fields {
		t.event = append(t.event, field...)
	}
	t.write(t.packet[:0].varint(packetTimestamp, uint64(time)).bytes(packetEvent, t.event), flagNeedsState)
}
