package trace

import (
	"encoding/binary"

	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols"
	"gpublame/wrappers"
)

// kernelNames has the names of a process's kernels, quoted, by handle. They come from the
// calls that hand handles out, and from what the driver says of a handle that is launched.
type kernelNames map[uint64][]byte

func (r *reader) quotedKernel(symbol []byte) []byte {
	name, known := r.kernels[string(symbol)]
	if !known {
		name = appendText(nil, []byte(symbols.KernelName(string(symbol))), false)
		r.kernels[string(symbol)] = name
	}
	return name
}

// nameKernel finds the kernel that a call is about, and learns of one that it hands out.
func (r *reader) nameKernel(c *call, names kernelNames) {
	var name, symbol []byte
	var made uint64
	inputs, outputs := c.inputs(), c.outputs()
	for i := range c.arguments {
		a := &c.arguments[i]
		if a.follow == nil {
			if a.kernel {
				name = names[binary.LittleEndian.Uint64(c.entry[a.offset:])]
			}
			continue
		}
		source := &inputs
		if a.follow.Output {
			source = &outputs
		}
		data, flags := source.next()
		switch {
		case a.follow.Kind == wrappers.FollowTexts:
			*source = nil // no call with a list of texts has a kernel after it
		case a.follow.Kind == wrappers.FollowText && flags&(shared.PieceUnread|shared.PieceCut) == 0:
			symbol = data
		case !a.kernel || len(data) != a.target.size:
		case a.target.shape != structure:
			made = binary.LittleEndian.Uint64(data)
		default:
			name = a.target.kernelIn(data, names)
		}
	}
	if made != 0 && symbol != nil {
		names[made] = r.quotedKernel(symbol)
	} else if made != 0 && name != nil {
		names[made] = name
	}
	if name != nil {
		c.kernel = name
	}
}

func (f *form) kernelIn(data []byte, names kernelNames) []byte {
	for i := range f.members {
		if m := &f.members[i]; m.holdsKernel && m.isInUse(data) {
			if name := names[m.form.bits(data[m.offset:])]; name != nil {
				return name
			}
		}
	}
	return nil
}
