package collect

import (
	"fmt"
	"os"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// Window says which part of a run to record. The zero value is all of it.
type Window struct {
	Delay    time.Duration
	Duration time.Duration // from its first opening; 0 for no limit
	Range    string        // an NVTX range's name or glob, or cudaProfilerStart
	Paused   bool
	// Each signal on Toggle opens or closes the window.
	Toggle <-chan os.Signal
}

// IsLimited reports whether any part of the run may be left out.
func (w Window) IsLimited() bool {
	return w.Delay > 0 || w.Duration > 0 || w.Range != "" || w.Paused
}

// windowState is open while its gate, which time and signals move, is open, and
// some thread is in the chosen range, if one was chosen.
type windowState struct {
	Window
	gateOpen bool
	inRange  int

	opensAt, closesAt  int64 // when the gate is due to move, or 0
	openedAt, closedAt int64 // the latest
	everInRange        bool
}

const (
	// A closed gate outweighs any number of ranges.
	gateStep = 1 << 32
	// Recording goes on this long after the window has closed. Once CUPTI is off, a graph overwrites the times
	// of its last timed launch, so that must be outside. And switching for each step would cost more than it saves.
	linger = int64(time.Second)
)

func newWindowState(window Window) *windowState {
	if window.Range == "cuProfilerStart" || window.Range == "cudaProfilerApi" {
		window.Range = "cudaProfilerStart"
	}
	return &windowState{Window: window, gateOpen: window.Delay == 0 && !window.Paused}
}

func (w *windowState) isOpen() bool { return w.gateOpen && (w.Range == "" || w.inRange > 0) }

// control says what the processes should do.
func (w *windowState) control(now int64) uint32 {
	switch {
	case w.isOpen() || w.closedAt != 0 && now-w.closedAt < linger:
		return shared.ControlRecord
	case !w.gateOpen:
		return shared.ControlPause
	}
	return shared.ControlAwaitRange
}

func (w *windowState) begin(start int64, p *rawChunk) {
	if !w.IsLimited() {
		return
	}
	w.emit(0, -gateStep, p)
	if w.Range != "" {
		w.emit(0, -1, p)
	}
	if w.Delay > 0 {
		w.opensAt = start + int64(w.Delay)
	}
	if w.gateOpen {
		w.gateOpen = false
		w.moveGate(true, start, p)
	}
}

func (w *windowState) emit(time, step int64, p *rawChunk) {
	p.chunk.Events.Window = append(p.chunk.Events.Window, event.WindowChange{Time: time, Delta: step})
}

// change applies a step that may open or close the window.
func (w *windowState) change(time, step int64, p *rawChunk, apply func()) {
	wasOpen := w.isOpen()
	apply()
	w.emit(time, step, p)
	switch {
	case w.isOpen() && !wasOpen:
		w.openedAt = time
		if w.Duration > 0 && w.closesAt == 0 {
			w.closesAt = time + int64(w.Duration)
		}
	case wasOpen && !w.isOpen():
		w.closedAt = time
	}
}

func (w *windowState) moveGate(open bool, time int64, p *rawChunk) {
	if open == w.gateOpen {
		return
	}
	step := int64(-gateStep)
	w.opensAt, w.closesAt = 0, 0
	if open {
		step = gateStep
	}
	w.change(time, step, p, func() { w.gateOpen = open })
}

func (w *windowState) toggle(now int64, p *rawChunk) { w.moveGate(!w.gateOpen, now, p) }

func (w *windowState) keepTime(now int64, p *rawChunk) {
	if w.opensAt != 0 && now >= w.opensAt {
		w.moveGate(true, now, p)
	}
	if w.closesAt != 0 && now >= w.closesAt {
		w.moveGate(false, w.closesAt, p)
	}
}

func (w *windowState) enter(time int64, p *rawChunk) {
	w.change(time, 1, p, func() { w.inRange, w.everInRange = w.inRange+1, true })
}

// leave is told of ranges that have ended.
func (w *windowState) leave(ranges []openRange, time int64, p *rawChunk) {
	for _, ended := range ranges {
		if ended.chosen {
			w.change(time, -1, p, func() { w.inRange-- })
		}
	}
}

func (w *windowState) end(now int64, p *rawChunk) {
	if w.IsLimited() {
		w.moveGate(false, now, p)
	}
}

func (w *windowState) notice() string {
	const lead = "Nothing was recorded, since the window never opened: "
	switch {
	case !w.IsLimited() || w.openedAt != 0:
		return ""
	case w.Range != "" && !w.everInRange:
		return fmt.Sprintf(lead+"the program entered no range named %q.", w.Range)
	case w.Paused:
		return lead + "no SIGUSR2 came in time."
	}
	return fmt.Sprintf(lead+"the delay of %v left no time for it.", w.Delay)
}
