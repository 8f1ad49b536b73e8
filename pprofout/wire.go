package pprofout

import "encoding/binary"

// Nearly all of a large profile is its samples' stacks, for which pprof's library takes some
// 30 bytes a frame. So those, and the values beside them, are read and written here. The library
// does all else, given one sample for each set of labels.

// Of profile.proto, and of how protocol buffers are written.
const (
	fieldSample, fieldLocation, lastField = 2, 4, 127 // of a profile
	fieldStack, fieldValues               = 1, 2      // of a sample
	wireNumber, wireBytes                 = 0, 2
)

// field is one of a message. The content of a number is its varint, and so the same as a list of one.
type field struct {
	number         uint64
	content, whole []byte
}

// cutField returns a message's first field and the rest, unless it is cut off or of a kind that profiles lack.
func cutField(message []byte) (first field, rest []byte, ok bool) {
	tag, start := binary.Uvarint(message)
	if start <= 0 {
		return field{}, nil, false
	}
	size, length := binary.Uvarint(message[start:])
	end := start + length
	switch wire := tag & 7; {
	case length > 0 && wire == wireNumber:
	case length > 0 && wire == wireBytes && size <= uint64(len(message)-end):
		start, end = end, end+int(size)
	default:
		return field{}, nil, false
	}
	return field{tag >> 3, message[start:end], message[:end]}, message[end:], true
}

func appendField(message []byte, number byte, content []byte) []byte {
	return append(binary.AppendUvarint(append(message, number<<3|wireBytes), uint64(len(content))), content...)
}
