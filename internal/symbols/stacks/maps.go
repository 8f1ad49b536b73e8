package stacks

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// mapping is an executable line of /proc/PID/maps.
type mapping struct {
	start, end, offset uint64
	path               string
}

// readMaps returns nothing for a process that has gone.
func readMaps(pid int) []mapping {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return parseMaps(string(text))
}

func parseMaps(text string) []mapping {
	var mappings []mapping
	for line := range strings.Lines(text) {
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 || !strings.Contains(fields[1], "x") {
			continue
		}
		start, end, _ := strings.Cut(fields[0], "-")
		if path := strings.TrimSpace(fields[5]); strings.HasPrefix(path, "/") || path == vdsoPath {
			mappings = append(mappings, mapping{hexadecimal(start), hexadecimal(end), hexadecimal(fields[2]), path})
		}
	}
	return mappings
}

func hexadecimal(text string) uint64 {
	value, _ := strconv.ParseUint(text, 16, 64)
	return value
}
