//go:build ignore

package shared

// #include "../../../wrappers/c/shared/shared.h"
// #include "../../../wrappers/c/trace/trace_records.h"
import "C"

const (
	MaxThreads          = C.GB_MAX_THREADS
	MaxFrames           = C.GB_MAX_FRAMES
	MaxRawStack         = C.GB_MAX_RAW_STACK
	MirrorSize          = C.GB_MIRROR_SIZE
	MaxKnownStacks      = C.GB_MAX_KNOWN_STACKS
	SamplePeriodNs      = C.GB_SAMPLE_PERIOD_NS
	LightSamplePeriodNs = C.GB_LIGHT_SAMPLE_PERIOD_NS
	ruleSlotBits        = C.GB_RULE_SLOT_BITS
	nameBits            = C.GB_NAME_BITS
	hashFactor          = C.GB_HASH_FACTOR
)

const (
	RoleSkip          = C.GB_ROLE_SKIP
	RoleFlag          = C.GB_ROLE_FLAG
	RoleInit          = C.GB_ROLE_INIT
	RoleModule        = C.GB_ROLE_MODULE
	RoleNote          = C.GB_ROLE_NOTE
	RoleCapture       = C.GB_ROLE_CAPTURE
	RoleCaptured      = C.GB_ROLE_CAPTURED
	RoleEvent         = C.GB_ROLE_EVENT
	RoleReset         = C.GB_ROLE_RESET
	RoleWait          = C.GB_ROLE_WAIT
	RoleCopy          = C.GB_ROLE_COPY
	RoleSubmit        = C.GB_ROLE_SUBMIT
	RoleKernel        = C.GB_ROLE_KERNEL
	RolePoll          = C.GB_ROLE_POLL
	RoleProfilerStart = C.GB_ROLE_PROFILER_START
	RoleProfilerStop  = C.GB_ROLE_PROFILER_STOP
)

const (
	RecordCall        = C.GB_RECORD_CALL
	RecordStack       = C.GB_RECORD_STACK
	RecordRaw         = C.GB_RECORD_RAW
	RecordSample      = C.GB_RECORD_SAMPLE
	RecordContext     = C.GB_RECORD_CONTEXT
	RecordName        = C.GB_RECORD_NAME
	RecordNote        = C.GB_RECORD_NOTE
	RecordPython      = C.GB_RECORD_PYTHON
	RecordMark        = C.GB_RECORD_MARK
	RecordMeasurement = C.GB_RECORD_MEASUREMENT
	RecordWork        = C.GB_RECORD_WORK
	RecordHostRun     = C.GB_RECORD_HOST_RUN
)

const (
	StackComplete = C.GB_STACK_COMPLETE
	StackRaw      = C.GB_STACK_RAW
	StackRawExact = C.GB_STACK_RAW_EXACT
)

const (
	MemoryPinned   = C.GB_MEMORY_PINNED
	MemoryPageable = C.GB_MEMORY_PAGEABLE
)

const (
	NoteCorrelation        = C.GB_NOTE_CORRELATION
	NoteRuntimeCorrelation = C.GB_NOTE_RUNTIME_CORRELATION
	NoteQueueFull          = C.GB_NOTE_QUEUE_FULL
	NoteModuleLoad         = C.GB_NOTE_MODULE_LOAD
)

const (
	ControlRecord     = C.GB_CONTROL_RECORD
	ControlPause      = C.GB_CONTROL_PAUSE
	ControlAwaitRange = C.GB_CONTROL_AWAIT_RANGE
	ControlMask       = C.GB_CONTROL_MASK
)

const (
	MarkPush     = C.GB_MARK_PUSH
	MarkPop      = C.GB_MARK_POP
	MarkStart    = C.GB_MARK_START
	MarkEnd      = C.GB_MARK_END
	MarkBackward = C.GB_MARK_BACKWARD
)

const (
	CostUnitNs    = C.GB_COST_UNIT_NS
	CallEstimated = C.GB_CALL_ESTIMATED
	CallMeasured  = C.GB_CALL_MEASURED
)

const (
	WorkKernel = C.GB_WORK_KERNEL
	WorkMemset = C.GB_WORK_MEMSET
)

const (
	SlotFree   = C.GB_SLOT_FREE
	SlotLive   = C.GB_SLOT_LIVE
	SlotExited = C.GB_SLOT_EXITED
)

const (
	ruleCFAIndirect = C.GB_RULE_CFA_INDIRECT
	ruleSignal      = C.GB_RULE_SIGNAL
)

const (
	TimingNotStarted = C.GB_TIMING_NOT_STARTED
	TimingOn         = C.GB_TIMING_ON
	TimingDisabled   = C.GB_TIMING_DISABLED
	TimingNotFound   = C.GB_TIMING_NOT_FOUND
	TimingRefused    = C.GB_TIMING_REFUSED
	TimingYielded    = C.GB_TIMING_YIELDED
	TimingPostponed  = C.GB_TIMING_POSTPONED
)

const (
	LanguageGo    = C.GB_LANGUAGE_GO
	LanguageJava  = C.GB_LANGUAGE_JAVA
	LanguageNode  = C.GB_LANGUAGE_NODE
	LanguageJulia = C.GB_LANGUAGE_JULIA
)

const (
	RecordEnter  = C.GB_RECORD_ENTER
	RecordLeave  = C.GB_RECORD_LEAVE
	RecordImage  = C.GB_RECORD_IMAGE
	EnterMissing = C.GB_ENTER_MISSING
	EnterOnStack = C.GB_ENTER_ON_STACK
	PieceLength  = C.GB_PIECE_LENGTH
	PieceUnread  = C.GB_PIECE_UNREAD
	PieceCut     = C.GB_PIECE_CUT
	PieceWide    = C.GB_PIECE_WIDE
	MaxText      = C.GB_MAX_TEXT
	MaxElements  = C.GB_MAX_ELEMENTS
)

type (
	EnterRecord C.struct_gb_enter_record
	LeaveRecord C.struct_gb_leave_record
	ImageRecord C.struct_gb_image_record
)

type (
	Header            C.struct_gb_header
	Operands          C.struct_gb_operands
	Callee            C.struct_gb_callee
	Site              C.struct_gb_site
	MarkRecord        C.struct_gb_mark_record
	Registers         C.struct_gb_registers
	CallRecord        C.struct_gb_call_record
	StackRecord       C.struct_gb_stack_record
	RawRecord         C.struct_gb_raw_record
	SampleRecord      C.struct_gb_sample_record
	ContextRecord     C.struct_gb_context_record
	NameRecord        C.struct_gb_name_record
	NoteRecord        C.struct_gb_note_record
	WorkRecord        C.struct_gb_work_record
	HostRunRecord     C.struct_gb_host_run_record
	MeasurementRecord C.struct_gb_measurement_record
	Chunk             C.struct_gb_chunk
	ThreadSlot        C.struct_gb_thread_slot
	Module            C.struct_gb_module
	Device            C.struct_gb_device
	Rule              C.struct_gb_rule
	Status            C.struct_gb_status
	Layout            C.struct_gb_shared
)
