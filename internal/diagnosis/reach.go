package diagnosis

import (
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// A gain counts all that the host could run ahead of, were a wait gone. This file says how much of that is within an edit's reach.

// Something is rare if it comes less than once in this many times.
const rarely = 4

type streamKey struct {
	process thread
	device  event.DeviceID
	label   attribution.StreamLabel
}

func (l *launchSums) addToStream(s *sample) {
	if s.Device != 0 && s.Stream != 0 && s.Stream != attribution.OtherStreams {
		l.streams.add(streamKey{s.thread.process(), s.Device, s.Stream}, s.gpuTime)
	}
}

// withinLoop leaves out the gain from running ahead into the code after a loop, which needs its results.
// The loop itself lasts at least as long as the work of a GPU's busiest stream.
func (a *analysis) withinLoop(gain time.Duration) time.Duration {
	g, streams := &a.gpus, &a.launches.streams
	if !g.repeats {
		return gain
	}
	busiest := map[event.DeviceID]time.Duration{}
	for i, key := range streams.keys {
		busiest[key.device] = max(busiest[key.device], *streams.values[i])
	}
	var serial time.Duration
	for device, work := range busiest {
		if g.has(device) {
			serial += work
		}
	}
	// The host code of the last step leaves no gap in the loop, but is overlapped as that of the others is.
	lastStep := g.idle / time.Duration(max(a.steps-1, 1))
	return min(gain, g.idle+lastStep+max(0, g.busy-g.mean(serial))+g.mean(a.launches.collectives))
}

// findStalls marks what is rare in a loop that syncs far more often: reading a result a step later hides next to none
// of that. Nor does it hide what needs the data, as a checkpoint does.
func (a *analysis) findStalls() {
	syncs := a.launchersSyncs()
	downloads := slices.ContainsFunc(a.waits.lines.values, func(line *waitLine) bool {
		copied := a.copiesNear(line.site)
		return line.mainWay().isCopy() && copied.directions.largest() == "DtoH"
	})
	for i, group := range a.idle.groups.values {
		pattern := a.idle.groups.keys[i].pattern
		group.inFirstRuns = a.inFirstRuns(pattern)
		group.isOfFirstRuns = group.inFirstRuns > Fraction(a.gpus.mean(group.idle+group.work), nearlyAll, 100)
		group.isRare = group.isOfFirstRuns || a.isRare(pattern, group)
		if group.isStall = group.isOfFirstRuns || group.isRare && (downloads || group.gaps*rarely <= syncs); group.isStall {
			a.idle.stalls += a.gpus.mean(group.idle)
		}
	}
}

// isRare is true of host code that stops the GPU for longer than a step, now and then.
func (a *analysis) isRare(pattern string, group *idleGroup) bool {
	if properties := propertiesOf(pattern); a.steps == 0 || group.gaps == 0 || pattern == patternUnsampled || properties.anywhere && !properties.removable {
		return false
	}
	if group.gaps*rarely > a.steps*int64(a.lanes) || int64(group.idle)/group.gaps <= a.run.Loops[0].Median() {
		return false
	}
	// Functions that share their gaps share the count too, so that alone proves little.
	return propertiesOf(pattern).anywhere || a.madeAStepSlow(group.lines.largest())
}

func (a *analysis) madeAStepSlow(line sites.Site) bool {
	frames := newFrameReader(nil)
	slow, _ := a.run.Loops[0].Slow()
	for _, step := range slow {
		for _, cause := range step.Causes {
			if stack, _ := frames.read(cause.Frames); !cause.OnGPU && slices.ContainsFunc(stack, func(f sites.Frame) bool { return f.Where() == line }) {
				return true
			}
		}
	}
	return false
}
