// Code generated from shared.h by generate.sh. DO NOT EDIT.

package shared

const (
	MaxThreads          = 0x1000
	MaxFrames           = 0x200
	MaxRawStack         = 0x7f000
	MirrorSize          = 0x80000
	MaxKnownStacks      = 0x4000
	SamplePeriodNs      = 0x3b8260
	LightSamplePeriodNs = 0xb59460
	ruleSlotBits        = 0x12
	nameBits            = 0xc
	hashFactor          = 0x9e3779b97f4a7c15
)

const (
	RoleSkip          = 0x2d
	RoleFlag          = 0x66
	RoleInit          = 0x69
	RoleModule        = 0x6d
	RoleNote          = 0x6e
	RoleCapture       = 0x67
	RoleCaptured      = 0x68
	RoleEvent         = 0x65
	RoleReset         = 0x72
	RoleWait          = 0x77
	RoleCopy          = 0x63
	RoleSubmit        = 0x73
	RoleKernel        = 0x6b
	RolePoll          = 0x70
	RoleProfilerStart = 0x28
	RoleProfilerStop  = 0x29
)

const (
	RecordCall        = 0x1
	RecordStack       = 0x2
	RecordRaw         = 0x3
	RecordSample      = 0x4
	RecordContext     = 0x5
	RecordName        = 0x6
	RecordNote        = 0x7
	RecordPython      = 0x9
	RecordMark        = 0xa
	RecordMeasurement = 0xc
	RecordWork        = 0x8
	RecordHostRun     = 0xb
)

const (
	StackComplete = 0x0
	StackRaw      = 0x2
	StackRawExact = 0x3
)

const (
	MemoryPinned   = 0x1
	MemoryPageable = 0x2
)

const (
	NoteCorrelation        = 0x0
	NoteRuntimeCorrelation = 0x3
	NoteQueueFull          = 0x1
	NoteModuleLoad         = 0x2
)

const (
	ControlRecord     = 0x0
	ControlPause      = 0x1
	ControlAwaitRange = 0x2
	ControlMask       = 0x3
)

const (
	MarkPush     = 0x0
	MarkPop      = 0x1
	MarkStart    = 0x2
	MarkEnd      = 0x3
	MarkBackward = 0x4
)

const (
	CostUnitNs    = 0x10
	CallEstimated = 0x2
	CallMeasured  = 0x4
)

const (
	WorkKernel = 0x0
	WorkMemset = 0x1
)

const (
	SlotFree   = 0x0
	SlotLive   = 0x2
	SlotExited = 0x3
)

const (
	ruleCFAIndirect = 0x1
	ruleSignal      = 0x2
)

const (
	TimingNotStarted = 0x0
	TimingOn         = 0x1
	TimingDisabled   = 0x2
	TimingNotFound   = 0x3
	TimingRefused    = 0x4
	TimingYielded    = 0x5
	TimingPostponed  = 0x6
)

const (
	LanguageGo    = 0x1
	LanguageJava  = 0x2
	LanguageNode  = 0x4
	LanguageJulia = 0x8
)

const (
	RecordEnter  = 0x40
	RecordLeave  = 0x41
	RecordImage  = 0x42
	EnterMissing = 0x1
	EnterOnStack = 0x2
	PieceLength  = 0x1fff
	PieceUnread  = 0x2000
	PieceCut     = 0x4000
	PieceWide    = 0x8000
	MaxText      = 0x400
	MaxElements  = 0x8
)

type (
	EnterRecord struct {
		Header   Header
		Function uint16
		Flags    uint16
		Start    int64
		Frame    uint64
	}
	LeaveRecord struct {
		Header   Header
		Reserved uint32
		End      int64
		Frame    uint64
		Digest   uint64
	}
	ImageRecord struct {
		Header Header
		Length uint32
		Offset uint64
		Size   uint64
	}
)

type (
	Header struct {
		Kind uint16
		Size uint16
	}
	Operands struct {
		Stream uint64
		Handle uint64
		Other  uint64
		Flags  uint16
		From   uint8
		To     uint8
		Result uint16
		Cost   uint16
	}
	Callee struct {
		Function uint16
		Runtime  uint16
	}
	Site struct {
		Stack  uint32
		Python uint32
		Callee Callee
	}
	MarkRecord struct {
		Header Header
		Site   Site
		Time   int64
		Id     uint64
		Kind   uint16
		Length uint16
		Chosen uint32
	}
	Registers struct {
		Pc uint64
		Sp uint64
		Fp uint64
		Lr uint64
	}
	CallRecord struct {
		Header   Header
		Site     Site
		Start    int64
		End      int64
		Operands Operands
	}
	StackRecord struct {
		Header     Header
		Stack      uint32
		Generation uint32
		Frames     uint16
		End        uint8
		Sampled    uint8
		Rest       Registers
		Bytes      uint64
	}
	RawRecord struct {
		Header Header
		Offset uint32
	}
	SampleRecord struct {
		Header Header
		Site   Site
		Time   int64
		Weight int64
	}
	ContextRecord struct {
		Header  Header
		Device  int32
		Context uint64
	}
	NameRecord struct {
		Header Header
		Length uint32
		Key    uint64
	}
	NoteRecord struct {
		Header      Header
		Kind        uint32
		Tid         uint32
		Correlation uint32
		Start       int64
		End         int64
	}
	WorkRecord struct {
		Header      Header
		Kind        uint8
		Direction   uint8
		Device      uint16
		Correlation uint32
		Node        uint32
		Start       int64
		End         int64
		Detail      uint64
		Blocks      uint16
		Pageable    uint16
		Reserved    uint32
	}
	HostRunRecord struct {
		Header     Header
		Generation uint32
		Function   uint64
		Start      int64
		End        int64
	}
	MeasurementRecord struct {
		Header   Header
		Tid      uint32
		Start    int64
		Issued   int64
		Returned int64
		Seen     int64
		Begin    int64
		Length   int64
		Clock    uint32
		Reserved uint32
	}
	Chunk struct {
		Used uint32
		Next uint32
		Data [32760]uint8
	}
	ThreadSlot struct {
		Call_start  int64
		Site        Site
		Reserved    uint32
		Stream      uint64
		Handle      uint64
		State       uint32
		First_chunk uint32
		Tid         uint32
		Uses_cuda   uint32
		Stack_high  uint64
		Name        [16]uint8
		Python      [6]uint64
	}
	Module struct {
		Start            uint64
		End              uint64
		Bias             uint64
		First_generation uint32
		End_generation   uint32
		Build_id_size    uint32
		Build_id         [28]uint8
		Path             [448]uint8
	}
	Device struct {
		Uuid            [16]uint8
		Name            [108]uint8
		Multiprocessors int32
	}
	Rule struct {
		Cfa_offset int32
		Ra_offset  int32
		Fp_offset  int32
		Cfa_base   uint8
		Ra_base    uint8
		Fp_base    uint8
		Flags      uint8
	}
	Status struct {
		Gpu_watermark    int64
		Timing_start     int64
		Resumed_at       int64
		Yielded_at       int64
		Estimates_start  int64
		Timing_cost      int64
		Timing           uint32
		Timing_error     uint32
		Lost_records     uint64
		Lost_stacks      uint64
		Lost_threads     uint64
		Lost_gpu_records uint64
		Masked_threads   uint64
		Signal_taken     uint32
		Uses_cuda        uint32
		Runtime_notes    uint32
		Settings         uint32
		Languages        uint32
		Collector_rests  uint32
		Thread_count     uint32
		Module_count     uint32
		Device_count     uint32
		Generation       uint32
		Rules_generation uint32
		Control          uint32
		Raw_bytes        int64
		Program          [128]uint8
		Rank             [8]uint8
	}
	Layout struct {
		Status      Status
		Python      [128]uint64
		Chunk_taken [128]uint64
		Devices     [64]Device
		Threads     [4096]ThreadSlot
		Modules     [16384]Module
		Rules       [16384]Rule
		Rule_slots  [262144]uint64
		Chunks      [8192]Chunk
	}
)
