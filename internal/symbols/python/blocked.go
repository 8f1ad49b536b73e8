package python

import (
	"bytes"
	"fmt"
	"os"
)

// Blocked reads the frames of a thread that is in a system call, from outside.
// Futex is the address that it waits on, or 0.
func (t *Thread) Blocked(futex uint64) (stack *Stack, onGIL bool) {
	p := t.process
	if !p.hasInterpreter() || p.facts.Supported == 0 {
		return nil, false
	}
	facts := *p.facts
	onGIL = facts.First_gil != 0 && futex-facts.First_gil < uint64(facts.Layout.Gil_size)
	p.remote.reset(t.tid)
	reader := outsideReader{remote: &p.remote, process: p, facts: &facts, at: &facts.Layout}
	return reader.stack(*t.facts), onGIL
}

// outsideReader does for a blocked thread what python.c does for a running one.
type outsideReader struct {
	*remote
	process *Process
	facts   *processFacts
	at      *offsets
}

func (r *outsideReader) stack(thread threadFacts) *Stack {
	frame, base := r.innermostFrame(thread)
	store := r.process.store
	store.begin()
	for links, frames := 0, 0; frame != 0 && frame != base && links < maxLinks && !r.failed; links++ {
		fields := r.read(frame, int(r.at.Frame_extent))
		entry := uint64(1)
		if r.at.Frame_entry != 0 {
			entry = fields.number(r.at.Frame_entry, 1)
		}
		if entry >= entryOwner {
			store.add(nil, 0, true)
		} else if frames++; frames > maxFrames {
			break
		} else {
			address := fields.pointer(r.at.Frame_code) &^ pointerTags
			store.add(r.code(address), r.instructionOffset(fields, address), r.at.Minor <= 11 && entry != 0)
		}
		frame = fields.pointer(r.at.Frame_previous)
	}
	if r.failed {
		return nil
	}
	return store.finish(frame != 0 && frame != base)
}

// innermostFrame also returns the frame that ends the chain, if one does.
func (r *outsideReader) innermostFrame(thread threadFacts) (frame, base uint64) {
	if thread.State == 0 {
		return 0, 0
	}
	// The state may have been freed since the thread told of it.
	finalizer := r.pointer(r.facts.Runtime, r.at.Runtime_finalizing)
	state := r.read(thread.State, int(max(r.at.State_thread, r.at.State_frame, r.at.State_base_frame))+8)
	if finalizer != 0 && finalizer != thread.State || state.pointer(r.at.State_thread) != thread.Id {
		return 0, 0
	}
	frame = state.pointer(r.at.State_frame)
	if r.at.Cframe_previous != 0 {
		frame = r.pointer(frame, r.at.Cframe_frame)
	}
	if r.at.State_base_frame != 0 {
		base = state.pointer(r.at.State_base_frame)
	}
	return frame, base
}

func (r *outsideReader) instructionOffset(frame object, code uint64) int32 {
	switch r.at.Minor {
	case 9:
		return frame.int32(r.at.Frame_position)
	case 10:
		return 2 * frame.int32(r.at.Frame_position)
	}
	start := code + uint64(r.at.Code_size)
	if index := frame.int32(r.at.Frame_copy); r.at.Frame_copy != 0 && index != 0 {
		start = r.pointer(r.pointer(code, r.at.Code_copies), copiesData+8*index)
	}
	return int32(frame.pointer(r.at.Frame_position) - start)
}

// codeKey tells code objects apart, from 3.12. Before that, a later one may have
// the same key.
type codeKey struct {
	name, file, lines  uint64
	firstLine, version int32
}

type remoteCode struct {
	*code
	name, file []byte
}

func (r *outsideReader) code(address uint64) *code {
	fields := r.read(address, int(r.at.Code_size))
	if r.failed = r.failed || fields.pointer(r.at.Object_type) != r.facts.Code_type; r.failed {
		return nil
	}
	key := codeKey{
		name: fields.pointer(r.at.Code_name), file: fields.pointer(r.at.Code_file), lines: fields.pointer(r.at.Code_lines),
		firstLine: fields.int32(r.at.Code_first_line),
	}
	if r.at.Code_version != 0 {
		key.version = fields.int32(r.at.Code_version)
	}
	p := r.process
	known := p.remoteCodes[key]
	if known != nil && key.version != 0 {
		return known.code
	}
	name, file, lines := r.text(key.name), r.text(key.file), r.bytes(key.lines)
	if r.failed {
		return nil
	}
	if known != nil && bytes.Equal(known.name, name.data) && bytes.Equal(known.file, file.data) && bytes.Equal(known.table.data, lines) {
		return known.code
	}
	if len(p.remoteCodes) == maxCodes {
		clear(p.remoteCodes)
	}
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", r.tid))
	table := lineTable{r.at.Minor, key.firstLine, bytes.Clone(lines)}
	known = &remoteCode{newCode(name, file, folder, table), bytes.Clone(name.data), bytes.Clone(file.data)}
	p.remoteCodes[key] = known
	return known.code
}

func (r *outsideReader) text(address uint64) part {
	fields := r.read(address, int(r.at.Text_ascii_data))
	state := fields.number(r.at.Text_state, 4) >> uint32(r.at.Text_kind_bit)
	data, width := address+uint64(r.at.Text_wide_data), int(state&textKind)
	if state&textCompact == 0 {
		data = r.pointer(data, 0)
	} else if state&textASCII != 0 {
		data = address + uint64(r.at.Text_ascii_data)
	}
	r.failed = r.failed || !isWidth(width)
	return part{r.read(data, width*int(min(fields.pointer(r.at.Text_length), maxText))), width}
}

func (r *outsideReader) bytes(address uint64) []byte {
	return r.read(address+uint64(r.at.Bytes_data), int(min(r.pointer(address, r.at.Bytes_size), maxLineTable)))
}
