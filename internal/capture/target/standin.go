package target

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// When one rank fails, launchers send the others' process groups a SIGKILL, with little
// or no warning. So the gpublame that they start only stands in for a second one, which
// does the work from a group of its own, and starts the program in the first one's.

const standInVariable = "GPUBLAME_STAND_IN"

// standIn is the process that stands in for this one, or nil.
var standIn = findStandIn()

type standInLink struct {
	pid, group int

	mutex  sync.Mutex
	routes map[syscall.Signal]chan<- os.Signal
	direct chan os.Signal
	last   map[syscall.Signal]arrival
}

type arrival struct {
	at     time.Time
	direct bool
}

// NeedsStandIn is false in a gpublame that has one, and in a terminal's foreground,
// where a person has started it and job control matters more.
func NeedsStandIn() bool {
	if standIn != nil {
		return false
	}
	terminal, foreground, err := openTerminal(unix.O_RDONLY)
	if err != nil {
		return true
	}
	_ = unix.Close(terminal)
	return foreground != unix.Getpgrp()
}

// StandIn runs this same command again, passes signals on to it, and returns how it ended.
func StandIn() (Outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return Outcome{}, err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_NONBLOCK); err != nil {
		return Outcome{}, err
	}
	unix.CloseOnExec(pipe[1])
	caught := make(chan os.Signal, 64)
	Notify(caught, signalsOf(^inherited.ignored&^ownSignals)...)
	link := fmt.Sprint(standInVariable, "=", os.Getpid(), " ", unix.Getpgrp(), " ", pipe[0])
	pid, err := inherited.forkExecIn(&syscall.SysProcAttr{Setpgid: true}, self, os.Args, slices.Concat(os.Environ(), inherited.settings(), []string{link}))
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot run %s again: %w", self, err)
	}
	Notify(caught, signalsOf(inherited.ignored&^ownSignals)...)
	swapAction(firstRealTime, &action{handler: ignoreHandler})
	releaseDescriptors()
	go func() {
		for number := range caught {
			number := number.(syscall.Signal)
			_, _ = unix.Write(pipe[1], []byte{byte(number)})
			// That is how a shell learns that the job has stopped.
			if stopSignals.has(number) && !inherited.ignored.has(number) {
				suffer(number, func() bool {
					time.Sleep(spread)
					return len(caught) == 0
				})
			}
		}
	}()
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return Outcome{status}, err
		}
	}
}

func findStandIn() *standInLink {
	link := &standInLink{routes: map[syscall.Signal]chan<- os.Signal{}, direct: make(chan os.Signal, 64), last: map[syscall.Signal]arrival{}}
	var pipe int
	if _, err := fmt.Sscan(os.Getenv(standInVariable), &link.pid, &link.group, &pipe); err != nil {
		return nil
	}
	_ = os.Unsetenv(standInVariable)
	unix.CloseOnExec(pipe)
	// To a terminal, this group is in the background.
	signal.Ignore(unix.SIGTTOU)
	go func() {
		passed := os.NewFile(uintptr(pipe), "signals")
		for number := make([]byte, 1); ; link.arrive(syscall.Signal(number[0]), false) {
			if _, err := passed.Read(number); err != nil {
				return
			}
		}
	}()
	go func() {
		for number := range link.direct {
			link.arrive(number.(syscall.Signal), true)
		}
	}()
	return link
}

// arrive counts a signal once that both gpublames were sent, as by a scheduler or pkill.
func (l *standInLink) arrive(number syscall.Signal, direct bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if before := l.last[number]; before.direct != direct && time.Since(before.at) < time.Second {
		delete(l.last, number)
		return
	}
	l.last[number] = arrival{time.Now(), direct}
	if route := l.routes[number]; route != nil {
		select {
		case route <- number:
		default:
		}
	} else if !stopSignals.has(number) {
		// The program has not started, so the signal is meant for gpublame.
		_ = unix.Kill(os.Getpid(), number)
	}
}

// Notify is signal.Notify, with the signals that the stand-in is sent too. With no
// signals it does nothing.
func Notify(to chan<- os.Signal, numbers ...os.Signal) {
	if len(numbers) == 0 {
		return
	}
	if standIn != nil {
		standIn.mutex.Lock()
		defer standIn.mutex.Unlock()
		for _, number := range numbers {
			standIn.routes[number.(syscall.Signal)] = to
		}
		to = standIn.direct
	}
	signal.Notify(to, numbers...)
}

// Pid is the process id of the gpublame that the user started.
func Pid() int {
	if standIn != nil {
		return standIn.pid
	}
	return os.Getpid()
}

// jobGroup is the process group of the gpublame that the user started.
func jobGroup() int {
	if standIn != nil {
		return standIn.group
	}
	return unix.Getpgrp()
}

// inJobGroup starts a child there.
func inJobGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: standIn != nil, Pgid: jobGroup()}
}
