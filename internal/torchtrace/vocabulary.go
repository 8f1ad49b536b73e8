package torchtrace

import (
	"sync"

	"gpublame/attribution/event"
	"gpublame/internal/knowledge"
)

// category is the kind of a trace's event. Of those of a thread, the outer comes first.
type category uint8

const (
	unused category = iota
	pythonCategory
	annotationCategory
	operatorCategory
	callCategory
	kernelCategory
	copyCategory
	memsetCategory
	syncCategory
	overheadCategory
)

func (c category) isHostCode() bool { return c >= pythonCategory && c <= operatorCategory }
func (c category) isWork() bool     { return c >= kernelCategory && c <= memsetCategory }

// words is knowledge/torch_traces.txt.
type words struct {
	categories map[string]category
	overheads  map[string]event.NoteKind
	calls      []callRule
	names      map[string]knowledge.Pattern
	folders    map[string]string // by a path's first element
}

type callRule struct {
	name knowledge.Pattern
	op   event.Op
}

var vocabulary = sync.OnceValue(func() *words {
	categories := map[string]category{
		"python": pythonCategory, "annotation": annotationCategory, "operator": operatorCategory, "call": callCategory,
		"kernel": kernelCategory, "copy": copyCategory, "memset": memsetCategory, "sync": syncCategory, "overhead": overheadCategory,
	}
	ops := map[string]event.Op{
		"host_function": event.OpHostFunction, "graph_launch": event.OpGraphLaunch, "kernel": event.OpKernel,
		"async_copy": event.OpCopyAsync, "copy": event.OpCopy, "memset": event.OpMemset,
		"stream_sync": event.OpStreamSync, "event_sync": event.OpEventSync, "device_sync": event.OpContextSync, "event_wait": event.OpEventWait,
		"capture_begin": event.OpCaptureBegin, "capture_end": event.OpCaptureEnd, "free": event.OpFree, "allocation": event.OpAlloc,
	}
	notes := map[string]event.NoteKind{"queue_full": event.NoteQueueFull, "module_load": event.NoteModuleLoad}
	w := &words{map[string]category{}, map[string]event.NoteKind{}, nil, map[string]knowledge.Pattern{}, map[string]string{}}
	for _, e := range knowledge.Table("torch_traces") {
		switch e.Kind {
		case "category":
			for _, spelling := range e.Words("spelled") {
				w.categories[spelling] = categories[e.Head]
			}
		case "overhead":
			w.overheads[e.Head] = notes[e.Text("means")]
		case "call":
			w.calls = append(w.calls, callRule{e.Pattern("name"), ops[e.Head]})
		case "names":
			w.names[e.Head] = e.Pattern("name")
		case "folder":
			for _, top := range e.Words("holds") {
				w.folders[top] = e.Head
			}
		}
	}
	return w
})

func (w *words) is(trait, name string) bool { return w.names[trait].Matches(name) }

func (w *words) opOf(call string) event.Op {
	for _, rule := range w.calls {
		if rule.name.Matches(call) {
			return rule.op
		}
	}
	return event.OpOther
}
