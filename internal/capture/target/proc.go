package target

import (
	"os"
	"path/filepath"
	"strings"
)

// This file reads what /proc says of a process. One that has gone gives empty answers.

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

// procStatus is /proc/PID/status, which anybody may read.
type procStatus map[string][]string

func readStatus(pid string) procStatus {
	text, _ := os.ReadFile("/proc/" + pid + "/status")
	return parseStatus(string(text))
}

func parseStatus(text string) procStatus {
	status := procStatus{}
	for line := range strings.Lines(text) {
		key, values, _ := strings.Cut(line, ":")
		status[key] = strings.Fields(values)
	}
	return status
}
