package event

import "strings"

// The frames that stand for no code, and are not leaves.
const (
	FrameGC            = "[python gc]"
	FrameMeanwhile     = "[meanwhile]"
	FrameCaptured      = "[captured]"
	FrameTruncated     = "[truncated]"
	FrameUnknownLaunch = "[unknown launch]"
)

// FrameKind says what a location stands for.
type FrameKind uint8

// The kinds of frame.
const (
	NativeFrame FrameKind = iota // machine code
	PythonFrame
	CallFrame   // a CUDA function that the program called
	RemarkFrame // no code, and named in brackets
)

// Kind goes by what the location has: only machine code has a module, and only code a file.
func (l *Location) Kind() FrameKind {
	switch line := &l.Lines[0]; {
	case l.Module != 0:
		return NativeFrame
	case line.File != "" || len(l.Lines) > 1:
		return PythonFrame
	case strings.HasPrefix(line.Function, "["):
		return RemarkFrame
	}
	return CallFrame
}

// IsCode reports whether the location is in the program or its libraries.
func (l *Location) IsCode() bool { return l.Kind() <= PythonFrame }

// Split returns the CUDA call that a stack ends in, if it does, and the frames above that.
// A stack that the catalog lacks has neither.
func (c *Catalog) Split(id StackID) (call string, host []LocationID) {
	host = Entry(c.Stacks, id).Locations
	if len(host) > 0 && c.Locations[host[0]-1].Kind() == CallFrame {
		return c.Locations[host[0]-1].Lines[0].Function, host[1:]
	}
	return "", host
}
