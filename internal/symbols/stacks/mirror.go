package stacks

import "gpublame/internal/capture/shared"

const mirrorPage = 4096

// Mirror is the stack memory that one thread has handed over, by the low bits of
// its addresses. The thread sends only what has changed. It starts as zeros.
type Mirror struct {
	pages [shared.MirrorSize / mirrorPage]*[mirrorPage]byte
}

// Update takes in one piece, and reports whether it was in range.
func (m *Mirror) Update(offset uint32, memory []byte) bool {
	index, within := int(offset/mirrorPage), int(offset%mirrorPage)
	if index >= len(m.pages) || within+len(memory) > mirrorPage {
		return false
	}
	if m.pages[index] == nil {
		m.pages[index] = new([mirrorPage]byte)
	}
	copy(m.pages[index][within:], memory)
	return true
}

// read fills a buffer with the memory from an address up.
func (m *Mirror) read(address uint64, into []byte) {
	for len(into) > 0 {
		within := address % mirrorPage
		part := into[:min(uint64(len(into)), mirrorPage-within)]
		if page := m.pages[address%shared.MirrorSize/mirrorPage]; page != nil {
			copy(part, page[within:])
		} else {
			clear(part)
		}
		address, into = address+uint64(len(part)), into[len(part):]
	}
}
