package diagnosis

import (
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// Each elementwise kernel is a pass over memory, and those that follow each other can be one. A run does not
// say which do, so a chain is taken to end with each call of its function, or at each kernel of another kind.

const (
	formElementwise = "elementwise_chains"
	// A fused kernel reads more inputs than one of its parts, so it is as long as this many.
	fusedLength = 1.5
	// The estimate is rough, and every model has some chains. With less to save, a line only gets a hint.
	worthFusing = 50 // percent
)

// chains is the kernels of a line, or of a function.
type chains struct {
	time   time.Duration // of the elementwise ones
	counts []int64       // how often each of those ran
	others int64
}

// fused returns the time and the launches that fusing saves.
func (c chains) fused() (time.Duration, int64) {
	var all int64
	for _, count := range c.counts {
		all += count
	}
	if all == 0 {
		return 0, 0
	}
	// Most kernels run once in a call.
	left := max(slices.Sorted(slices.Values(c.counts))[(len(c.counts)-1)/2], c.others)
	return time.Duration(float64(c.time) * max(0, 1-fusedLength*float64(left)/float64(all))), max(0, all-left)
}

func (a *analysis) chainsAt(line *launchLine) (c chains) {
	c.others = line.count
	for _, kernel := range line.work.keys {
		if count := int64(line.launches.find(kernel)); a.classes.find(kernel).slowForm == formElementwise {
			c.time, c.counts, c.others = c.time+line.work.find(kernel), append(c.counts, count), c.others-count
		}
	}
	return c
}

// fusedWork returns the kernels that are worth fusing, the GPU time which that saves, and how many launches go.
func (a *analysis) fusedWork(all *slowWork) (worth *slowWork, saved time.Duration, gone int64) {
	worth = &slowWork{clues: all.clues}
	for _, lines := range a.launches.linesByFunction().values {
		var whole chains
		var lineByLine time.Duration
		var goneByLine int64
		for _, site := range *lines {
			c := a.chainsAt(a.launches.lines.at(site))
			whole = chains{whole.time + c.time, append(whole.counts, c.counts...), whole.others + c.others}
			spent, count := c.fused()
			lineByLine, goneByLine = lineByLine+spent, goneByLine+count
		}
		atOnce, goneAtOnce := whole.fused()
		if !a.reaches(a.gpus.mean(max(atOnce, lineByLine)), worthFixing) {
			continue
		}
		saved, gone = saved+max(atOnce, lineByLine), gone+max(goneAtOnce, goneByLine)
		for _, site := range *lines {
			a.addChains(worth, site)
		}
	}
	return worth, saved, gone
}

func (a *analysis) addChains(to *slowWork, site sites.Site) {
	line := a.launches.lines.at(site)
	for _, kernel := range line.work.keys {
		if spent := line.work.find(kernel); a.classes.find(kernel).slowForm == formElementwise {
			to.time, to.count = to.time+spent, to.count+int64(line.launches.find(kernel))
			to.lines.add(site, spent)
			to.work.add(kernel, spent)
		}
	}
}
