package diagnosis

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/symbols/python"
	"gpublame/pprofout"
)

// The patterns of idle time: what kind of thing the host was doing.
const (
	patternCode      = "host_code"
	patternLaunches  = "launches"
	patternUnsampled = "unsampled"
	patternUnknown   = "unknown"

	patternGC            = "gc"
	patternImport        = "import"
	patternCompile       = "compile"
	patternLoaderWorkers = "loader_workers"
	patternLoaderInline  = "loader_inline"
	patternPeers         = "other_ranks"

	patternGIL     = "gil"
	patternSleep   = "sleep"
	patternFile    = "file"
	patternNetwork = "network"
	patternPeer    = "other_thread"
	patternBlocked = "blocked"
	patternNoCPU   = "no_cpu"

	patternAllocation = "allocation"
	patternModuleLoad = "module_load"
	patternGraphSetup = "graph_setup"
	patternCopy       = "copy"
	patternDriverLock = "driver_lock"
	patternStreamHeld = "stream_held"
)

// mark is a regular expression that tells of a pattern.
type mark struct {
	pattern string
	*regexp.Regexp
}

func marks(pairs ...string) []mark {
	var all []mark
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, mark{pair[0], regexp.MustCompile(pair[1])})
	}
	return all
}

func firstMark(all []mark, text string) string {
	if i := slices.IndexFunc(all, func(m mark) bool { return m.MatchString(text) }); i >= 0 {
		return all[i].pattern
	}
	return ""
}

// peersMark matches the calls in which the host waits for other ranks. Those that
// set a job up or end it are left out.
const peersMark = ` P?MPI_(All|Barrier|Bcast|Reduce|Gather|Scatter|Neighbor|Scan|Exscan|Wait|Test|Recv|S?[Ss]end|Probe|Mprobe|Mrecv|Win_(fence|wait))\w*$|` +
	` gloo::(all|barrier|broadcast|reduce|gather|scatter)\w*$| c10d::(\w+::)*\w*Work\w*::wait$| c10d::Reducer::finalize_backward$`

var (
	// A library's frame that explains all below it, matched as "file function".
	scopeMarks = marks(
		patternImport, `^<frozen importlib`,
		patternCompile, `/torch/_dynamo/convert_frame\.py |/torch/_inductor/(compile_fx\.py _?compile_fx|async_compile\.py )|`+
			`/triton_heuristics\.py .*autotune_to_one_config$|/triton/compiler/compiler\.py compile$|`+
			`/triton/testing\.py do_bench|/triton/runtime/build\.py |/jax/_src/compiler\.py |/cupy/cuda/compiler\.py |/lib(nvrtc|nvJitLink|nvidia-(ptxjitcompiler|nvvm|gpucomp))\.so`,
		patternLoaderWorkers, `/torch/utils/data/dataloader\.py `,
		patternFile, `/torch/serialization\.py `,
		patternPeers, peersMark,
	)
	// The CUDA call that the thread was in.
	callMarks = marks(
		patternLaunches, `Launch|Synchronize$|Query$|Event(Record|Wait)|WaitEvent|Memset`,
		patternAllocation, `Malloc|Alloc|Free|HostRegister|HostUnregister|^cuMem(Create|Map|Unmap|Release|SetAccess)`,
		patternModuleLoad, `^cu(da)?(Library|Module)|GetKernel$`,
		patternGraphSetup, `Graph|Capture`,
		patternCopy, `Memcpy`,
	)
	// A function of the C library that the thread was in.
	systemMarks = marks(
		// Python's other locks are semaphores.
		patternGIL, `^_*pthread_cond_timedwait`,
		patternSleep, `^_*(GI_+)?(libc_)?(clock_nano|nano|u)?sleep$`,
		patternFile, `^_*(GI_+)?(libc_)?(p?readv?|p?writev?|fread|fwrite|open|openat|fsync|fdatasync|f?stat|getdents)(64)?(_nocancel)?$`,
		patternNetwork, `^_*(GI_+)?(libc_)?(recv|recvfrom|recvmsg|send|sendto|accept4?|connect|epoll_p?wait)$`,
	)
)

// traits are the patterns that one function tells of.
type traits struct{ scope, system string }

func (s *idleSums) traitsOf(f *sites.Function) traits {
	found, known := s.traits[f]
	if !known {
		if !f.IsUsers() {
			found.scope = firstMark(scopeMarks, cmp.Or(f.File, f.Library)+" "+f.Name)
		}
		if isCLibrary.MatchString(path.Base(f.Library)) {
			found.system = firstMark(systemMarks, f.Name)
		}
		if s.traits == nil {
			s.traits = map[*sites.Function]traits{}
		}
		s.traits[f] = found
	}
	return found
}

var isCLibrary = regexp.MustCompile(`^lib(c|pthread)[.-]`)

// patternOf returns the pattern of an idle sample, and how many of its innermost
// frames the pattern explains.
func (a *analysis) patternOf(idle *sample) (pattern string, explained int) {
	stack := idle.stack
	if slices.ContainsFunc(stack, func(f sites.Frame) bool { return f.Name == python.FrameGC }) {
		return patternGC, 0
	}
	system := ""
	for _, frame := range stack[:min(len(stack), 6)] {
		if found := a.idle.traitsOf(frame.Function).system; found != "" {
			system = found
		}
	}
	if system == patternGIL && slices.ContainsFunc(stack, sites.Frame.IsPython) {
		return patternGIL, 0
	}
	for i, frame := range slices.Backward(stack) {
		scope := a.idle.traitsOf(frame.Function).scope
		// A program may do all its work in a module that it imports.
		if scope == "" || scope == patternImport && slices.ContainsFunc(stack[:i], a.launches.isCaller) {
			continue
		}
		// PyTorch's own calls block when they wait; while they run, they are launching.
		if scope == patternPeers && strings.HasPrefix(frame.Name, "c10d::") && idle.label(pprofout.LabelState) != pprofout.StateBlocked {
			continue
		}
		if scope == patternLoaderWorkers && slices.ContainsFunc(stack[:i], func(f sites.Frame) bool { return path.Base(f.File) == "fetch.py" }) {
			scope = patternLoaderInline
		}
		return scope, i + 1
	}
	return leafPattern(idle, system), 0
}

func leafPattern(idle *sample, system string) string {
	state, call := idle.label(pprofout.LabelState), firstMark(callMarks, idle.Call)
	switch reason := idle.label(pprofout.LabelReason); {
	case idle.Leaf == pprofout.FrameLaunchLatency:
		return patternLaunches
	case idle.Leaf == pprofout.FrameUnsampled:
		return patternUnsampled
	case idle.Leaf == pprofout.FrameUnknown:
		return patternUnknown
	case idle.Leaf == pprofout.FrameHostFunction, idle.Leaf == pprofout.FrameStreamOperation:
		return patternStreamHeld
	case reason == patternDriverLock, reason == patternModuleLoad:
		return reason
	case state == pprofout.StateRunnable:
		return patternNoCPU
	case call != "":
		return call
	case len(idle.Meanwhile) > 0:
		return patternPeer
	case system != "" && system != patternGIL:
		return system
	case state == pprofout.StateBlocked:
		return patternBlocked
	}
	return patternCode
}
