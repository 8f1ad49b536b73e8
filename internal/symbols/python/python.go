// Package python reads the Python frames of recorded threads, and splices them
// into native stacks. A running thread describes its own frames, in records; a
// blocked one is read from outside. Neither source is trusted. Only Splice may
// be called concurrently with the rest.
package python

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

//go:generate sh ../../capture/shared/generate.sh

// The functions of frames that stand for no code. They have no file.
const (
	FrameGC  = event.FrameGC
	FrameCut = "[python frames cut]"
)

// Process is the interpreter of one process, if it has one.
type Process struct {
	facts *processFacts // in the shared memory
	store *Store

	remote      remote
	remoteCodes map[codeKey]*remoteCode
}

// NewProcess returns the reader for the process that shares layout.
func NewProcess(layout *shared.Layout, store *Store) *Process {
	return &Process{
		facts: (*processFacts)(unsafe.Pointer(&layout.Python)), store: store,
		remote: remote{pages: map[uint64][]byte{}}, remoteCodes: map[codeKey]*remoteCode{},
	}
}

func (p *Process) hasInterpreter() bool { return atomic.LoadUint64(&p.facts.Code_type) != 0 }

// Notice says why the process's Python frames are missing, or is empty.
func (p *Process) Notice() string {
	if !p.hasInterpreter() || p.facts.Supported != 0 {
		return ""
	}
	return fmt.Sprintf("Python frames are missing, because %s; stacks show the interpreter's native frames instead. "+
		"gpublame reads released versions of CPython from 3.%d to 3.%d.", whyUnsupported(p.facts.Version), firstMinor, lastMinor)
}

func whyUnsupported(version uint32) string {
	const releaseCandidate = 0xc
	major, minor, level := version>>24, version>>16&0xff, version>>4&0xf
	switch {
	case version == 0:
		return fmt.Sprintf("the program's Python is older than 3.%d", firstMinor)
	case major != 3 || minor > lastMinor:
		return fmt.Sprintf("Python %d.%d is newer than this gpublame", major, minor)
	case level < releaseCandidate:
		return fmt.Sprintf("the program's Python is an alpha or beta of 3.%d", minor)
	}
	return fmt.Sprintf("the program's Python 3.%d lays its objects out in an unknown way", minor)
}
