package target

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Survivors names the children that the program has left running. Those that end
// because it has, such as the helpers of Python's multiprocessing, get a moment to.
func Survivors() []string {
	const grace, pause = 150 * time.Millisecond, 5 * time.Millisecond
	for deadline := time.Now().Add(grace); ; time.Sleep(pause) {
		var names []string
		for _, pid := range childrenOf("self") {
			if name := nameOf(pid); name != "" {
				names = append(names, fmt.Sprintf("%s (pid %s)", name, pid))
			}
		}
		if len(names) == 0 || time.Now().After(deadline) {
			return names
		}
	}
}

func childrenOf(pid string) []string {
	var children []string
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		pids, _ := os.ReadFile("/proc/" + pid + "/task/" + thread.Name() + "/children")
		children = append(children, strings.Fields(string(pids))...)
	}
	return children
}

// nameOf is empty for a zombie.
func nameOf(pid string) string {
	path, err := os.Readlink("/proc/" + pid + "/exe")
	if err != nil {
		return ""
	}
	return filepath.Base(path)
}

// Strays names the descendants that loaded the CUDA driver out of the library's
// reach, and those that the library cannot get into. It looks now and then until
// stop is closed, so a brief one can escape it.
func Strays(library string, stop <-chan struct{}) (names []string, obstacles []Obstacle) {
	const shortest, longest = 10 * time.Millisecond, time.Second
	search := straySearch{library: []byte(filepath.Base(library)), preloaded: map[string]bool{}}
	barred := newObstacleSearch(search.library)
	search.network, _ = os.Readlink("/proc/self/ns/net")
	for began, pause := time.Now(), shortest; ; {
		select {
		case <-stop:
			return names, obstacles
		case <-time.After(pause):
		}
		looked := time.Now()
		for queue := childrenOf("self"); len(queue) > 0; queue = append(queue[1:], childrenOf(queue[0])...) {
			if obstacle, found := barred.find(queue[0]); found && !slices.Contains(obstacles, obstacle) {
				obstacles = append(obstacles, obstacle)
			} else if !found && search.isStray(queue[0]) {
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
