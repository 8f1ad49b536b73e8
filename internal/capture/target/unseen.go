package target

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unseen is the descendants whose CUDA calls the library could not observe.
type Unseen struct {
	Strays    []string // those that loaded the CUDA driver out of the library's reach
	obstacles []obstacle
}

// FindUnseen looks now and then until stop is closed, so a brief process can escape it.
func FindUnseen(library string, stop <-chan struct{}) Unseen {
	var names []string
	var obstacles []obstacle
	const shortest, longest = 10 * time.Millisecond, time.Second
	search := straySearch{library: []byte(filepath.Base(library)), preloaded: map[string]bool{}}
	barred := newObstacleSearch(search.library)
	search.network, _ = os.Readlink("/proc/self/ns/net")
	for began, pause := time.Now(), shortest; ; {
		select {
		case <-stop:
			return Unseen{names, obstacles}
		case <-time.After(pause):
		}
		looked := time.Now()
		for queue := childrenOf("self"); len(queue) > 0; queue = append(queue[1:], childrenOf(queue[0])...) {
			if o, found := barred.find(queue[0]); found && !slices.Contains(obstacles, o) {
				obstacles = append(obstacles, o)
			}
			if search.isStray(queue[0]) {
				if name := nameOf(queue[0]); name != "" && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		pause = max(shortest, min(time.Since(began)/4, longest), min(100*time.Since(looked), 10*time.Since(began)))
	}
}

type straySearch struct {
	library   []byte
	network   string
	preloaded map[string]bool // though they have written over their environment
}

// isStray reads the mappings last, since that holds up the process a little.
func (s *straySearch) isStray(pid string) bool {
	network, err := os.Readlink("/proc/" + pid + "/ns/net")
	cutOff := err == nil && network != s.network
	environment, _ := os.ReadFile("/proc/" + pid + "/environ")
	for setting := range bytes.SplitSeq(environment, []byte{0}) {
		if !cutOff && (s.preloaded[pid] || bytes.HasPrefix(setting, []byte("LD_PRELOAD=")) && bytes.Contains(setting, s.library)) {
			return false
		}
	}
	mappings, _ := os.ReadFile("/proc/" + pid + "/maps")
	// If another setting still names the library, it may have come too late, through NVTX.
	if !cutOff && bytes.Contains(mappings, s.library) && !bytes.Contains(environment, s.library) {
		s.preloaded[pid] = len(environment) > 0
		return false
	}
	return bytes.Contains(mappings, []byte("/libcuda.so"))
}

// obstacleSearch finds the obstacles among running processes.
type obstacleSearch struct {
	library []byte
	own     procStatus
	ownFile string
	byFile  map[string]Cause
}

func newObstacleSearch(library []byte) *obstacleSearch {
	ownFile, _ := os.Executable()
	return &obstacleSearch{library, readStatus(strconv.Itoa(os.Getpid())), ownFile, map[string]Cause{}}
}

func (s *obstacleSearch) find(pid string) (obstacle, bool) {
	link := "/proc/" + pid + "/exe"
	path, err := os.Readlink(link)
	// Our own children are copies of us until they call exec, and one is the witness.
	if path == s.ownFile || errors.Is(err, os.ErrNotExist) {
		return obstacle{}, false
	}
	if err == nil {
		cause, known := s.byFile[path]
		if !known {
			cause = causeInFile(link)
			if nameOf(pid) == filepath.Base(path) {
				s.byFile[path] = cause
			} else {
				return obstacle{}, false
			}
		}
		if cause != "" {
			return obstacle{filepath.Base(path), cause}, !isWitness(pid)
		}
		// Only root can see into another user's process.
		if os.Geteuid() != 0 {
			return obstacle{}, false
		}
	}
	status := readStatus(pid)
	cause := status.causeBeside(s.own)
	if cause == "" && err != nil && len(status["CapPrm"]) == 1 && strings.Trim(status["CapPrm"][0], "0") != "" && os.Geteuid() != 0 {
		cause = capable
	}
	if cause == "" {
		return obstacle{}, false
	}
	// A server may change its user long after it loaded the library.
	mappings, unread := os.ReadFile("/proc/" + pid + "/maps")
	return obstacle{strings.Join(status["Name"], " "), cause}, unread != nil || len(mappings) > 0 && !bytes.Contains(mappings, s.library)
}

// causeBeside compares a process's rights with our own.
func (s procStatus) causeBeside(own procStatus) Cause {
	const real, effective = 0, 1
	user, group := s["Uid"], s["Gid"]
	switch {
	case len(user) <= effective || len(group) <= effective || len(own["Uid"]) <= effective:
		return ""
	case user[real] != user[effective] || group[real] != group[effective]:
		return privileged
	case user[effective] != own["Uid"][effective]:
		return otherUser
	}
	return ""
}
