package pprofout

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/pprof/profile"
)

// packedSamples is a file's samples, with their numbers still in varints.
type packedSamples struct {
	count     int
	pages     [][]byte       // each sample is the fields of its stack and its values, and the number of its set of labels
	labelSets map[string]int // by their fields

	stack, values, labels []byte // scratch space
}

const pageSize = 64 << 10

// add takes a sample's message. If its labels are new, it appends a sample with only those to the rest of the profile.
func (s *packedSamples) add(rest, sample []byte) ([]byte, error) {
	s.stack, s.values, s.labels = s.stack[:0], s.values[:0], s.labels[:0]
	for len(sample) > 0 {
		next, after, ok := cutField(sample)
		switch sample = after; {
		case !ok:
			return nil, errNoProfile
		case next.number == fieldStack:
			s.stack = append(s.stack, next.content...)
		case next.number == fieldValues:
			s.values = append(s.values, next.content...)
		default:
			s.labels = append(s.labels, next.whole...)
		}
	}
	set, isKnown := s.labelSets[string(s.labels)]
	if !isKnown {
		if s.labelSets == nil {
			s.labelSets = map[string]int{}
		}
		set, rest = len(s.labelSets), appendField(rest, fieldSample, s.labels)
		s.labelSets[string(s.labels)] = set
	}
	if n := len(s.pages); n == 0 || len(s.pages[n-1]) > pageSize-pageSize/16 {
		s.pages = append(s.pages, make([]byte, 0, pageSize))
	}
	page := &s.pages[len(s.pages)-1]
	*page = appendField(appendField(*page, fieldStack, s.stack), fieldValues, s.values)
	*page, s.count = binary.AppendUvarint(*page, uint64(set)), s.count+1
	return rest, nil
}

type packedSample struct {
	stack, values []byte
	labelSet      int
}

func (s *packedSamples) all(yield func(packedSample) bool) {
	for _, page := range s.pages {
		for len(page) > 0 {
			stack, rest, _ := cutField(page)
			values, rest, _ := cutField(rest)
			set, length := binary.Uvarint(rest)
			if page = rest[length:]; !yield(packedSample{stack.content, values.content, int(set)}) {
				return
			}
		}
	}
}

// unpack visits each sample, in slices that it reuses.
func (s *packedSamples) unpack(p *profile.Profile, visit sampleVisitor) error {
	// Identifiers mostly count from 1, but need not.
	dense, sparse := make([]*profile.Location, len(p.Location)+1), map[uint64]*profile.Location{}
	for _, location := range p.Location {
		if location.ID < uint64(len(dense)) {
			dense[location.ID] = location
		} else {
			sparse[location.ID] = location
		}
	}
	var stack []*profile.Location
	var values []int64
	for sample := range s.all {
		stack, values = stack[:0], values[:0]
		for rest := sample.stack; len(rest) > 0; {
			id, length := binary.Uvarint(rest)
			var location *profile.Location
			if id < uint64(len(dense)) {
				location = dense[id]
			} else {
				location = sparse[id]
			}
			if length <= 0 || location == nil {
				return errors.New("corrupt profile: a sample has a location that is not in its table")
			}
			stack, rest = append(stack, location), rest[length:]
		}
		for rest := sample.values; len(rest) > 0; {
			value, length := binary.Uvarint(rest)
			if length <= 0 {
				return errors.New("corrupt profile: a sample's value is cut off")
			}
			values, rest = append(values, int64(value)), rest[length:]
		}
		if len(values) != len(p.SampleType) {
			return fmt.Errorf("corrupt profile: a sample has %d values, for %d sample types", len(values), len(p.SampleType))
		}
		if err := visit(stack, values, sample.labelSet); err != nil {
			return err
		}
	}
	return nil
}
