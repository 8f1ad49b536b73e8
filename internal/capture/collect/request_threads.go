package collect

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file watches the threads that take a server's requests. They mostly make no CUDA call, so
// they are not sampled while blocked. How often they wake tells a queue of requests from one of batches.

const (
	mostRequestThreads, triedInALook = 8, 2
	mostWakes                        = 1 << 16
	longestSearchRest                = int64(2 * time.Second)
)

// requestThreads is a process's threads outside CUDA that have been seen to wait for a request.
// They need not have a slot, since they may hardly ever run.
type requestThreads struct {
	known   []*thread
	untried []os.DirEntry
	wakes   [client + 1]uint32 // not yet told, by source
	// The search goes through all threads again and again, more and more seldom.
	firstSearch, nextSearch int64
}

// busiestListener is the thread that has had most of the run's latest wakes, by a majority vote.
// One that feeds the GPU's threads is back at its socket while they wait. One that they ask for data is not.
type busiestListener struct {
	watch  *watch
	lead   int64
	isAway bool // this round of looks found it doing something else
}

func (b *busiestListener) addLook(w *watch, isListening bool, wakes int64) {
	const longestLead = 64
	switch {
	case !isListening:
		b.isAway = b.isAway || w == b.watch
	case w == b.watch:
		b.lead = min(b.lead+wakes, longestLead)
	case wakes > b.lead:
		*b = busiestListener{watch: w, lead: min(wakes-b.lead, longestLead)}
	default:
		b.lead -= wakes
	}
}

func (p *process) lookForRequests() {
	l := &p.requestThreads
	look := func(t *thread) bool {
		wakes, from := t.countRequests()
		l.wakes[from] = min(l.wakes[from]+wakes, mostWakes)
		p.busiest.addLook(t.watch, from.mayBringRequests(), int64(wakes))
		return from.mayBringRequests()
	}
	l.known = slices.DeleteFunc(l.known, func(t *thread) bool {
		isGone := !look(t) && unix.Faccessat(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/task/%d", p.pid, t.tid), unix.F_OK, 0) != nil
		if isGone {
			t.watch.close()
		}
		return isGone
	})
	if now := shared.Now(); len(l.untried) == 0 && now >= l.nextSearch && len(l.known) < mostRequestThreads {
		l.firstSearch = cmp.Or(l.firstSearch, now)
		l.nextSearch = now + min((now-l.firstSearch)/8, longestSearchRest)
		l.untried, _ = os.ReadDir(fmt.Sprintf("/proc/%d/task", p.pid))
	}
	for tried := 0; tried < triedInALook && len(l.untried) > 0; l.untried = l.untried[1:] {
		tid, _ := strconv.ParseInt(l.untried[0].Name(), 10, 32)
		isWatched := func(t *thread) bool { return t != nil && int64(t.tid) == tid && t.watch != nil }
		if len(l.known) == mostRequestThreads || slices.ContainsFunc(p.slots, isWatched) || slices.ContainsFunc(l.known, isWatched) {
			continue
		}
		t := &thread{process: p, tid: uint32(tid)}
		t.watch, tried = t.newWatch(), tried+1
		if _, from := t.countRequests(); from.mayBringRequests() && !t.isOfALibrary() {
			l.known = append(l.known, t)
		} else {
			t.watch.close()
		}
	}
	// A sample with no weight says nothing of the thread that it names.
	i := slices.IndexFunc(p.slots, func(t *thread) bool { return t != nil })
	for from, wakes := range l.wakes {
		if i >= 0 && wakes > 0 {
			p.slots[i].emitSample(event.Sample{Time: shared.Now(), State: event.Blocked, OnPeer: true, OnRequest: source(from) == client, Wakes: wakes}, site{})
			l.wakes[from] = 0
		}
	}
}

// The driver, NCCL and PyTorch's store listen on sockets of their own, in any program.
var libraryThread = regexp.MustCompile(`^(cuda|NCCL|pt_|gloo)`)

func (t *thread) isOfALibrary() bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/comm", t.pid, t.tid))
	return int(t.tid) != t.pid && libraryThread.Match(name)
}

func (l *requestThreads) close() {
	for _, t := range l.known {
		t.watch.close()
	}
}

func (t *thread) usesCUDA() bool { return atomic.LoadUint32(&t.slot.Uses_cuda) != 0 }

// countRequests reports how often the thread has woken, if it is waiting for a request.
func (t *thread) countRequests() (wakes uint32, from source) {
	var buffer [256]byte
	line, _ := t.watch.readSyscall(buffer[:])
	call, _, pc := parseSyscall(line)
	if pc == 0 || !t.waitsForPeer(call) {
		return 0, otherSource
	}
	if from = t.sourceOf(call, siteKey{native: pc ^ call.arguments[0]<<48}); !from.mayBringRequests() {
		return 0, from
	}
	_, _, slices := t.watch.readSchedule()
	return t.watch.countWakes(slices), from
}

// countWakes takes how often a thread that waits for a request has had a processor.
func (w *watch) countWakes(slices int64) uint32 {
	wakes := min(max(slices-w.slicesOnRequest, 0), mostWakes)
	if w.slicesOnRequest == 0 {
		wakes = 0 // that it listens does not make it a server
	}
	w.slicesOnRequest = max(slices, 1)
	return uint32(wakes)
}
