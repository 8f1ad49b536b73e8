//go:build ignore

package python

// #include "../../../wrappers/c/record/python/python_shared.h"
import "C"

const (
	firstMinor   = C.GB_PYTHON_FIRST_MINOR
	lastMinor    = C.GB_PYTHON_LAST_MINOR
	maxFrames    = C.GB_PYTHON_MAX_FRAMES
	maxLinks     = C.GB_PYTHON_MAX_LINKS
	maxText      = C.GB_PYTHON_MAX_TEXT
	maxLineTable = C.GB_PYTHON_MAX_LINE_TABLE
	maxCodes     = C.GB_PYTHON_MAX_CODES
	maxStacks    = C.GB_PYTHON_MAX_STACKS
	tokenGIL     = C.GB_PYTHON_HOLDS_GIL
	noCode       = C.GB_PYTHON_NO_CODE
)

const (
	entryOwner  = C.GB_PYTHON_ENTRY_OWNER
	pointerTags = C.GB_PYTHON_POINTER_TAGS
	copiesData  = C.GB_PYTHON_COPIES_DATA
	textKind    = C.GB_PYTHON_KIND_MASK
	textCompact = C.GB_PYTHON_COMPACT
	textASCII   = C.GB_PYTHON_ASCII
)

const (
	partName   = C.GB_PYTHON_NAME
	partFile   = C.GB_PYTHON_FILE
	partFolder = C.GB_PYTHON_FOLDER
	partLines  = C.GB_PYTHON_LINES
	partCode   = C.GB_PYTHON_CODE
	partStack  = C.GB_PYTHON_STACK
)

type (
	header       C.struct_gb_header
	offsets      C.struct_gb_python_layout
	processFacts C.struct_gb_python_process
	threadFacts  C.struct_gb_python_thread
	pythonRecord C.struct_gb_python_record
	link         C.struct_gb_python_link
)
