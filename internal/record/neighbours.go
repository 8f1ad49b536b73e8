package record

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
)

// patience is how long to wait for nvidia-smi. A neighbour may only make kernels look longer, so it
// is asked after any run of some length. It is slow only where the GPU has no user, and must be set up anew.
func patience(busy, unexplained time.Duration) time.Duration {
	switch {
	case unexplained >= 5*time.Millisecond:
		return 2 * time.Second
	case busy >= 50*time.Millisecond:
		return 200 * time.Millisecond
	}
	return 0
}

// noteNeighbours names the programs that are on a run's devices once the run has left them.
// Asking outside the program, and only then, cannot slow it down.
func noteNeighbours(run *event.Run, devices []event.Device, patience time.Duration) {
	if patience == 0 {
		return
	}
	answered := make(chan []byte, 1)
	go func() {
		// Without an answer the report still says that another program may be the cause.
		answer, _ := exec.Command("nvidia-smi", "--query-compute-apps=gpu_uuid,process_name", "--format=csv,noheader").Output()
		answered <- answer
	}()
	select {
	case <-time.After(patience):
	case answer := <-answered:
		if names := neighbours(string(answer), devices); len(names) > 0 {
			run.Notices.Note(event.OtherPrograms, "Another program was on the GPU when the run ended ("+strings.Join(names, ", ")+
				"). If it worked during the run, kernels started later or look longer than they are.")
		}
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
