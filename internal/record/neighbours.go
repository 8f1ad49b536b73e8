package record

import (
	"context"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
)

// With less unexplained time than this, nobody asks who else uses the GPU.
const leastUnexplained = 5 * time.Millisecond

// noteNeighbours names the programs that are on a run's devices once the run has left them.
// Asking outside the program, and only then, cannot slow it down.
func noteNeighbours(run *event.Run, devices []event.Device) {
	limit, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	ask := exec.CommandContext(limit, "nvidia-smi", "--query-compute-apps=gpu_uuid,process_name", "--format=csv,noheader")
	ask.WaitDelay = time.Second / 10
	// Without an answer the report still says that another program may be the cause.
	answer, _ := ask.Output()
	if names := neighbours(string(answer), devices); len(names) > 0 {
		run.Notices.Note(event.OtherPrograms, "Another program was using the GPU when the run ended: "+strings.Join(names, ", ")+".")
	}
}

// neighbours keeps only the names of the programs' files.
func neighbours(answer string, devices []event.Device) (names []string) {
	const most = 4
	for line := range strings.Lines(answer) {
		uuid, program, found := strings.Cut(strings.TrimSpace(line), ", ")
		name, _, _ := strings.Cut(path.Base(program), " --")
		isUsed := slices.ContainsFunc(devices, func(device event.Device) bool { return device.UUID == uuid })
		if found && isUsed && len(names) < most && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
