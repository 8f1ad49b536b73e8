// Code generated from shared.h by generate.sh. DO NOT EDIT.

package python

const (
	firstMinor   = 0x9
	lastMinor    = 0xf
	maxFrames    = 0x200
	maxLinks     = 0x402
	maxText      = 0x1000
	maxLineTable = 0x400000
	maxCodes     = 0x2000
	maxStacks    = 0x4000
	tokenGIL     = 0x10000
	noCode       = 0xffff
)

const (
	entryOwner  = 0x3
	pointerTags = 0x3
	copiesData  = 0x8
	textKind    = 0x7
	textCompact = 0x8
	textASCII   = 0x10
)

const (
	partName   = 0x0
	partFile   = 0x1
	partFolder = 0x2
	partLines  = 0x3
	partCode   = 0x4
	partStack  = 0x5
)

type (
	header struct {
		Kind uint16
		Size uint16
	}
	offsets struct {
		Minor                int32
		Runtime_finalizing   int32
		Runtime_interpreters int32
		Runtime_gil          int32
		Interpreter_gil      int32
		Interpreter_next     int32
		Interpreter_states   int32
		Gil_holder           int32
		Gil_size             int32
		State_interpreter    int32
		State_thread         int32
		State_frame          int32
		State_next           int32
		State_base_frame     int32
		Cframe_frame         int32
		Cframe_previous      int32
		Frame_previous       int32
		Frame_code           int32
		Frame_position       int32
		Frame_entry          int32
		Frame_copy           int32
		Frame_extent         int32
		Code_name            int32
		Code_file            int32
		Code_lines           int32
		Code_first_line      int32
		Code_version         int32
		Code_copies          int32
		Code_size            int32
		Object_type          int32
		Bytes_size           int32
		Bytes_data           int32
		Text_length          int32
		Text_state           int32
		Text_kind_bit        int32
		Text_ascii_data      int32
		Text_wide_data       int32
	}
	processFacts struct {
		Code_type uint64
		Runtime   uint64
		First_gil uint64
		Version   uint32
		Supported uint32
		Layout    offsets
		Pad_cgo_0 [4]byte
	}
	threadFacts struct {
		State uint64
		Id    uint64
	}
	pythonRecord struct {
		Header header
		Part   uint8
		Width  uint8
		Number uint16
		Length uint32
		Value  int32
	}
	link struct {
		Code   uint16
		Entry  uint16
		Offset int32
	}
)
