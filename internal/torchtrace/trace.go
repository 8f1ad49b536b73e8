package torchtrace

import (
	"bytes"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gpublame/attribution/event"
)

const (
	microsecond = 1000
	millisecond = 1000 * microsecond
	// In the year 2096. With a length added, a time stays below the limit of a recording.
	latestTime    = 4e18
	longestLength = 1e16
	mostBlocks    = math.MaxUint16
	// Each of these is visited for each chunk, or for each sync.
	mostThreads, mostStreams = 1 << 12, 1 << 12
)

// trace is the events of a file. Kineto writes them kind by kind, and not by time, so all
// must be held; the large lists have small items and no pointers.
type trace struct {
	base    int64 // what the times count from
	devices []struct {
		ID   int64  `json:"id"`
		Name string `json:"name"`
		SMs  int64  `json:"numSms"`
	}
	job struct {
		Rank jsontext.Value `json:"rank"`
		Size jsontext.Value `json:"world_size"`
	}

	frames     frames
	threads    []*thread
	threadByID map[string]*thread
	labels     map[string]string // of threads by their id, and of processes by "process " and theirs
	process    string            // the id of that which calls CUDA
	calls      []call
	work       []work
	workNames  interned[string]
	groups     interned[string] // the names of process groups
	streams    interned[streamID]
	syncs      map[uint32]syncRecord // by correlation
	overheads  []overhead

	first, last      int64
	damaged          int64 // events that were passed over
	damagedHostCode  int64
	hasPython        bool
	hasOperators     bool
	severalProcesses bool
}

// thread is what one host thread did.
type thread struct {
	index uint16
	id    string
	spans []span
}

// span is the time that a thread spent in a function, an operator or a CUDA call.
type span struct {
	start, end int64
	frame      frameID
	order      uint32 // in the file, which has a caller before its callee
}

// call is a CUDA call that attribution has to see.
type call struct {
	start, end  int64
	correlation uint32
	frame       frameID
	cost        uint32 // the profiler's time around it
	work, count uint32 // its records, once they are matched
	stream      uint16 // an index into trace.streams, once that is known
	thread      uint16
	op          event.Op
	isEarlier   bool // it was made before the trace began
}

// work is a kernel, a copy or a memset.
type work struct {
	start, end  int64
	bytes       uint64
	correlation uint32
	name        uint32 // an index into trace.workNames
	stream      uint16
	blocks      uint16
	group       uint16 // 1 + an index into trace.groups; 0 if it has none
	kind        category
}

type streamID struct{ device, stream int64 }

// syncRecord is what enable_cuda_sync_events tells of a sync. Any number may be -1.
type syncRecord struct {
	on                           streamID
	awaitedStream, awaitedRecord int64
}

// overhead is time that CUPTI accounts for, on a thread that it does not name.
type overhead struct {
	start, end int64
	note       event.NoteKind // NoteCorrelation for the profiler's own cost
}

// interned numbers values from 0.
type interned[Value comparable] struct {
	all     []Value
	indexes map[Value]int
}

func (in *interned[Value]) index(value Value) int {
	i, known := in.indexes[value]
	if !known {
		if in.indexes == nil {
			in.indexes = map[Value]int{}
		}
		i, in.all = len(in.all), append(in.all, value)
		in.indexes[value] = i
	}
	return i
}

func newTrace() *trace {
	return &trace{
		frames: newFrames(), threadByID: map[string]*thread{}, labels: map[string]string{},
		syncs: map[uint32]syncRecord{}, first: math.MaxInt64,
	}
}

func (t *trace) kindOf(e *entry) category { return vocabulary().categories[string(e.category)] }

func (t *trace) add(e *entry) {
	kind := t.kindOf(e)
	if string(e.phase) == "M" {
		t.addLabel(e)
	}
	if string(e.phase) != "X" || kind == unused {
		return
	}
	if !e.hasStart || e.length > longestLength {
		t.countDamage(kind)
		return
	}
	switch {
	case kind.isWork():
		t.addWork(e, kind)
	case kind == syncCategory:
		t.syncs[uint32(e.correlation)] = syncRecord{streamID{e.device, e.stream}, e.awaitedStream, e.awaitedRecord}
	case kind == overheadCategory:
		t.overheads = append(t.overheads, overhead{e.start, e.start + e.length, vocabulary().overheads[string(e.name)]})
	default:
		t.addSpan(e, kind)
	}
}

// addDamaged keeps an event whose fault lies after all that is needed of it.
func (t *trace) addDamaged(e *entry) {
	if kind := t.kindOf(e); e.reachedArguments && (kind.isHostCode() || e.correlation >= 0) {
		t.add(e)
	} else if kind != unused || len(e.category) == 0 {
		t.countDamage(kind)
	}
}

func (t *trace) countDamage(kind category) {
	if kind.isHostCode() {
		t.damagedHostCode++
	} else {
		t.damaged++
	}
}

func (t *trace) addLabel(e *entry) {
	switch label := event.Printable(string(e.label)); string(e.name) {
	case "process_name":
		t.labels["process "+string(e.process)] = label
	case "thread_name":
		// "thread 946 (pt_autograd_0)" may come before or after the name that the thread began with.
		_, name, isHost := strings.Cut(strings.TrimSuffix(label, ")"), "(")
		if id := string(e.thread); isHost && (t.labels[id] == "" || strings.HasPrefix(t.labels[id], "python")) {
			t.labels[id] = name
		}
	}
}

func (t *trace) cover(start, end int64) { t.first, t.last = min(t.first, start), max(t.last, end) }

func (t *trace) addWork(e *entry, kind category) {
	// Kineto writes 0 for a time that CUPTI lacks.
	if e.start == 0 && e.length == 0 {
		return
	}
	stream := streamID{max(e.device, 0), e.stream}
	if _, known := t.streams.indexes[stream]; !known && len(t.streams.all) == mostStreams || e.correlation < 0 {
		t.damaged++
		return
	}
	name, known := t.workNames.indexes[string(e.name)]
	if !known {
		name = t.workNames.index(string(e.name))
	}
	w := work{
		start: e.start, end: e.start + e.length, bytes: uint64(max(e.bytes, 0)), correlation: uint32(e.correlation),
		name: uint32(name), stream: uint16(t.streams.index(stream)), blocks: uint16(max(e.blocks, 0)), kind: kind,
	}
	if len(e.group) > 0 && len(t.groups.all) < math.MaxUint16 {
		w.group = uint16(1 + t.groups.index(strings.TrimSpace(string(e.group)+" "+string(e.groupUse))))
	}
	hold(&t.work, w)
	t.cover(w.start, w.end)
}

func (t *trace) addSpan(e *entry, kind category) {
	// Kineto drops the sign of a thread's id in some places only.
	on := t.threadOf(bytes.TrimPrefix(e.thread, []byte("-")))
	if on == nil {
		t.countDamage(kind)
		return
	}
	s := span{e.start, e.start + e.length, t.frames.named(kind, e.name), uint32(len(on.spans))}
	hold(&on.spans, s)
	t.cover(s.start, s.end)
	t.hasPython, t.hasOperators = t.hasPython || kind == pythonCategory, t.hasOperators || kind == operatorCategory
	if kind != callCategory {
		return
	}
	if t.process == "" {
		t.process = string(e.process)
	}
	t.severalProcesses = t.severalProcesses || t.process != string(e.process)
	if op := t.frames.all[s.frame].op; op != event.OpOther || e.length >= slowCall {
		hold(&t.calls, call{start: s.start, end: s.end, correlation: uint32(e.correlation), frame: s.frame, thread: on.index, op: op})
	}
}

// threadOf returns nil if there are too many.
func (t *trace) threadOf(id []byte) *thread {
	found := t.threadByID[string(id)]
	if found == nil && len(t.threads) < mostThreads {
		found = &thread{index: uint16(len(t.threads)), id: string(id)}
		t.threads, t.threadByID[found.id] = append(t.threads, found), found
	}
	return found
}
