package pprofout

import (
	"cmp"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
)

// The frames that stand for no code.
const (
	FrameHostFunction    = "[host function]"
	FrameStreamOperation = "[stream operation]"
	FrameLaunchLatency   = "[launch latency]"
	FrameDriver          = "[driver]"
	FrameUnknown         = "[unknown]"
	FrameUnsampled       = "[unsampled]"

	frameMeanwhile     = "[meanwhile]"
	frameCaptured      = "[captured]"
	frameTruncated     = "[truncated]"
	frameUnknownLaunch = "[unknown launch]"

	gpuPrefix   = "[gpu] "
	afterPrefix = "[after "
)

// LeafName is what a profile calls a leaf, without the mark of GPU work. kernel is
// the name of its kernel, if it has one.
func LeafName(leaf event.Leaf, kernel string) string {
	frame := leafFrame(leaf, kernel)
	work, _ := leafWork(frame)
	return cmp.Or(work, frame)
}

func leafFrame(leaf event.Leaf, kernel string) string {
	switch leaf.Kind {
	case event.GPUWork:
		return gpuPrefix + workName(leaf.Work, kernel)
	case event.After:
		return afterPrefix + workName(leaf.Work, kernel) + "]"
	case event.GraphWork:
		return afterPrefix + "graph]"
	case event.HostFunction:
		return FrameHostFunction
	case event.StreamOperation:
		return FrameStreamOperation
	case event.LaunchLatency:
		return FrameLaunchLatency
	case event.Driver:
		return FrameDriver
	case event.Unsampled:
		return FrameUnsampled
	}
	return FrameUnknown
}

func workName(kind event.WorkKind, kernel string) string {
	switch kind {
	case event.KernelWork:
		if kernel == "" {
			return "kernel"
		}
		return kernel
	case event.MemsetWork:
		return "memset"
	case event.CopyHtoD:
		return "copy HtoD"
	case event.CopyDtoH:
		return "copy DtoH"
	case event.CopyDtoD:
		return "copy DtoD"
	case event.CopyHtoH:
		return "copy HtoH"
	case event.CopyPeer:
		return "copy peer"
	}
	return "copy"
}

// Parts is the stack of a sample, taken apart. Locations come innermost first.
type Parts struct {
	Host      []*profile.Location // the thread's own code, above Call
	Call      string              // the CUDA call that Host made, if any
	Captured  []*profile.Location // the call that captured a graph node
	Meanwhile []*profile.Location // the thread that held this one up
	Leaf      string              // the name of the leaf frame, if any
	Work      string              // the GPU work that Leaf names: "heavy", "copy DtoH"
	Truncated bool                // Host lacks its outer frames
}

// Split takes apart the stack of a sample that Build made.
func Split(sample *profile.Sample) Parts {
	var parts Parts
	rest := sample.Location
	if len(rest) > 0 {
		name := bareName(rest[0])
		if work, ok := leafWork(name); ok {
			parts.Leaf, parts.Work, rest = name, work, rest[1:]
		}
	}
	start := 0
	for i, location := range rest {
		switch bareName(location) {
		case frameCaptured:
			parts.Captured, start = withoutRootFrame(rest[start:i]), i+1
		case frameMeanwhile:
			parts.Meanwhile, start = withoutRootFrame(rest[start:i]), i+1
		}
	}
	parts.Host = withoutRootFrame(rest[start:])
	parts.Truncated = len(rest) > start && bareName(rest[len(rest)-1]) == frameTruncated
	if len(parts.Host) > 0 {
		// A frame in brackets, such as [python gc], is no call.
		if name := bareName(parts.Host[0]); name != "" && name[0] != '[' {
			parts.Call, parts.Host = name, parts.Host[1:]
		}
	}
	return parts
}

// leafWork reports whether name is that of a leaf, and which GPU work it names.
func leafWork(name string) (work string, isLeaf bool) {
	switch name {
	case FrameHostFunction, FrameStreamOperation, FrameLaunchLatency, FrameDriver, FrameUnknown, FrameUnsampled:
		return "", true
	}
	if work, ok := strings.CutPrefix(name, afterPrefix); ok {
		return strings.TrimSuffix(work, "]"), true
	}
	return strings.CutPrefix(name, gpuPrefix)
}

// withoutRootFrame drops the frame that stands in for missing callers.
func withoutRootFrame(stack []*profile.Location) []*profile.Location {
	if last := len(stack) - 1; last >= 0 {
		if name := bareName(stack[last]); name == frameTruncated || name == frameUnknownLaunch {
			return stack[:last]
		}
	}
	return stack
}

// bareName is the name of a location that has neither a module nor a source
// file, and "" for any other.
func bareName(location *profile.Location) string {
	if location.Mapping != nil || len(location.Line) != 1 || location.Line[0].Function.Filename != "" {
		return ""
	}
	return location.Line[0].Function.Name
}
