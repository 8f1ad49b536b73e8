package wrappers

import (
	"slices"
	"strings"

	"gpublame/internal/capture/shared"
)

// TracePlan says what the tracing library writes of a function's calls.
type TracePlan struct {
	Offsets                   []int // of the parameters, which are packed
	ArgumentsSize, ResultSize int
	HasStatus                 bool     // the result is an enumeration whose 0 is success
	Follows                   []Follow // in the order of their parameters, then the result's
}

// Follow is a pointer whose target is written too.
type Follow struct {
	Kind   FollowKind
	Param  int  // or NoParam, for the result
	Count  int  // the parameter that says how many values there are, or NoParam
	Size   int  // of a value
	Output bool // read after the call, if it succeeded
}

// NoParam stands for the index of a parameter where there is none.
const NoParam = -1

// FollowKind is an enum gb_follow_kind.
type FollowKind uint8

// The kinds.
const (
	FollowValues FollowKind = iota
	FollowText
	FollowWideText
	FollowTexts
	FollowMessage // of NVTX's attributes
)

// IsSuccess reports whether the name of a status says that all went well.
func IsSuccess(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "success") || strings.HasSuffix(name, "_ok")
}

// IsNotReady reports whether the name of a status is a poll's "not yet", which is no failure.
func IsNotReady(name string) bool {
	return name == "CUDA_ERROR_NOT_READY" || name == "cudaErrorNotReady" || name == "ncclInProgress"
}

// TracePlan chooses by types and names, so it serves any library.
func (t *Table) TracePlan(f Function) TracePlan {
	plan := TracePlan{ResultSize: t.SizeOf(f.Result)}
	if status, ok := t.Enum(f.Result.Spelling); ok && plan.ResultSize == 4 {
		plan.HasStatus = slices.ContainsFunc(status.Values, func(v EnumValue) bool { return v.Value == 0 && IsSuccess(v.Name) })
	}
	for i, param := range f.Params {
		plan.Offsets = append(plan.Offsets, plan.ArgumentsSize)
		plan.ArgumentsSize += t.SizeOf(param.Type)
		if follow, ok := t.follow(f.Params, i); ok {
			plan.add(follow)
		}
	}
	if isText(f.Result) {
		plan.add(Follow{Kind: FollowText, Param: NoParam, Count: NoParam, Output: true})
	}
	return plan
}

// A record must fit a chunk of its ring, beside its arguments.
const mostFollowed, mostArguments = 20 << 10, 8 << 10

func (p *TracePlan) add(follow Follow) {
	if p.followedSize()+follow.mostBytes() <= mostFollowed {
		p.Follows = append(p.Follows, follow)
	}
}

func (p *TracePlan) followedSize() (size int) {
	for _, follow := range p.Follows {
		size += follow.mostBytes()
	}
	return size
}

func (f Follow) mostValues() int {
	if f.Count == NoParam {
		return 1
	}
	return shared.MaxElements
}

func (f Follow) mostBytes() int {
	const head = 2
	switch f.Kind {
	case FollowValues:
		return head + f.mostValues()*f.Size
	case FollowTexts:
		return head + f.mostValues()*(f.Size+head+shared.MaxText)
	}
	return head + shared.MaxText
}

func isText(t Type) bool {
	return t.Pointee != nil && t.Pointee.Class == Int8 && t.Pointee.Spelling == "char"
}

func (t *Table) follow(params []Param, index int) (Follow, bool) {
	name, target := params[index].Name, params[index].Type.Pointee
	if target == nil {
		return Follow{}, false
	}
	follow := Follow{Param: index, Count: NoParam, Size: t.SizeOf(*target), Output: !target.Const}
	switch {
	case isText(params[index].Type):
		// A buffer for a log or an image may be left as it was.
		follow.Kind = FollowText
		return follow, target.Const || containsAny(strings.ToLower(name), "name", "version", "uuid", "serial", "busid", "str")
	case target.Spelling == "wchar_t":
		follow.Kind = FollowWideText
		return follow, target.Const
	case target.Spelling == "nvtxEventAttributes_t":
		follow.Kind = FollowMessage
		return follow, true
	case target.Class == Aggregate && !strings.HasSuffix(params[index].Type.Spelling, "*"):
		return follow, false // a handle, though the header gives its size
	case follow.Size <= 1, target.Spelling == "void*" && isUntypedList(name):
		return follow, false
	case isText(*target) && target.Pointee.Const:
		follow.Kind = FollowTexts
	}
	if follow.Count = countOf(params, index); follow.Kind == FollowTexts && follow.Count != NoParam {
		follow.Output = false
	}
	if follow.Count != NoParam && !params[follow.Count].IsCount() || follow.Count == NoParam && follow.Output && target.Array {
		return follow, false // how much of it the call fills is not known
	}
	return follow, follow.mostValues()*follow.Size <= shared.PieceLength
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// isUntypedList tells the void** that are no outputs, and whose lengths only the callee knows.
func isUntypedList(name string) bool {
	return slices.Contains([]string{"kernelParams", "args", "extra", "data"}, name) || strings.HasSuffix(name, "Values")
}

// IsCount reports whether the parameter has a type that could hold a length.
func (p Param) IsCount() bool {
	return slices.Contains([]Class{Int32, Uint32, Int64, Uint64}, p.Type.Class)
}

// counted returns "option" for numOptions.
func counted(name string) (string, bool) {
	name = strings.ToLower(strings.TrimSuffix(name, "_out"))
	for _, prefix := range []string{"num", "pnum", "nb"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok && len(rest) > 2 {
			return strings.TrimSuffix(rest, "s"), true
		}
	}
	return "", false
}

// countOf finds the parameter that gives the length of the array at index.
func countOf(params []Param, index int) int {
	name, target := strings.ToLower(params[index].Name), params[index].Type.Pointee
	if _, isCountItself := counted(name); isCountItself {
		return NoParam
	}
	for i, other := range params {
		// Not "result" for numResults, which may be the count's own output.
		if noun, ok := counted(other.Name); ok && strings.HasPrefix(name, noun) && name != noun {
			return i
		}
	}
	if target.Const || strings.HasSuffix(name, "s") {
		// The arrays just before a count.
		next := index + 1
		for next < len(params) && params[next].Type.Pointee != nil && params[next].Type.Pointee.Class != Void {
			next++
		}
		if next < len(params) && params[next].IsCount() {
			if noun, ok := counted(params[next].Name); ok && !strings.HasSuffix(noun, "level") || params[next].Name == "count" {
				return next
			}
		}
	}
	// Those that follow their count: a batch, and cuDNN's and cuFFT's shapes.
	return slices.IndexFunc(params[:index], func(other Param) bool {
		switch other.Name {
		case "count":
			return strings.HasSuffix(name, "array")
		case "nbDims", "arrayLength":
			return strings.HasSuffix(params[index].Name, "A")
		case "rank":
			return name == "n" || strings.HasSuffix(name, "embed")
		}
		return false
	})
}
