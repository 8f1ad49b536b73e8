package collect

import (
	"testing"
	"time"

	"gpublame/internal/capture/shared"
)

// A graph that is launched with CUPTI off overwrites the times of its last timed launch.
func TestRecordingOutlastsTheWindow(t *testing.T) {
	const second = int64(time.Second)
	w, chunk := newWindowState(Window{Delay: time.Second, Duration: time.Second}), new(rawChunk)
	w.begin(second, chunk)
	for _, want := range []struct {
		time    int64
		isOpen  bool
		control uint32
	}{
		{second, false, shared.ControlPause}, {2 * second, true, shared.ControlRecord},
		{3*second + second/2, false, shared.ControlRecord}, {4 * second, false, shared.ControlPause},
	} {
		if w.keepTime(want.time, chunk); w.isOpen() != want.isOpen || w.control(want.time) != want.control {
			t.Errorf("got %v and %d, want %+v", w.isOpen(), w.control(want.time), want)
		}
	}
}
