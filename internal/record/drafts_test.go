package record

import (
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestDraftsComeTwiceAMinuteAndAtOnceAfterASIGTERM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		terms, stop, done := make(chan int64), make(chan struct{}), make(chan struct{})
		// One call lasts from 109 s to 110.5 s.
		oldestCall := func() int64 {
			now := time.Since(start)
			if now > 109*time.Second && now < 110500*time.Millisecond {
				now = 109 * time.Second
			}
			return int64(now)
		}
		var got []float64
		go func() {
			defer close(done)
			scheduleDrafts(&ending{terms: terms, stop: stop}, oldestCall, func(bool) { got = append(got, float64(time.Since(start).Milliseconds())/1000) })
		}()
		time.Sleep(110 * time.Second)
		terms <- int64(time.Since(start))
		time.Sleep(4 * time.Second)
		close(stop)
		<-done
		if want := []float64{30, 60, 90, 110.3, 110.9, 112.1}; !slices.Equal(got, want) {
			t.Errorf("drafts are due at %v s, want %v", got, want)
		}
	})
}

func TestAProgramThatIsStuckAtAWarningGetsItsDraftLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, end := time.Now(), &ending{warnings: make(chan int64), stop: make(chan struct{})}
		first := make(chan time.Duration, 1)
		go scheduleDrafts(end, func() int64 { return 1 }, func(bool) { first <- time.Since(start) })
		end.warnings <- 2
		if got := <-first; got != 4500*time.Millisecond {
			t.Errorf("the first draft is due after %v, want 4.5 s", got)
		}
		close(end.stop)
	})
}

func TestAProgramThatStaysInACallEndsItsRecordingBeforeASchedulersKill(t *testing.T) {
	for want, signals := range map[time.Duration][]syscall.Signal{20 * time.Second: {syscall.SIGTERM}, time.Second: {syscall.SIGINT, syscall.SIGINT}} {
		synctest.Test(t, func(t *testing.T) {
			start, requests := time.Now(), make(chan syscall.Signal, len(signals))
			for _, signal := range signals {
				requests <- signal
			}
			end := &ending{terms: make(chan int64, 1), warnings: make(chan int64, 1)}
			if hung := end.awaitHang(requests, stuckCollector{}, nil); !hung || time.Since(start) != want {
				t.Errorf("after %v: hung = %t in %v, want true in %v", signals, hung, time.Since(start), want)
			}
		})
	}
}

// stuckCollector has seen a call begin long ago, which never returns.
type stuckCollector struct{}

func (stuckCollector) OldestCall() int64 { return 1 }
func (stuckCollector) ExpectEnd()        {}
