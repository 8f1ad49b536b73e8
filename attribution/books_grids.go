package attribution

import "gpublame/attribution/event"

// largeGrid is where the size of a grid stops counting: it has more blocks than any device has multiprocessors.
const largeGrid = 1024

// gridSum weighs a kernel's launches by their time.
type gridSum struct{ time, blockTime float64 }

func (b *books) addGrid(record *event.Work) {
	if record.Blocks == 0 || record.Kernel == 0 {
		return
	}
	sum, time := event.Slot(&b.grids, record.Kernel), float64(record.End-record.Start)
	sum.time, sum.blockTime = sum.time+time, sum.blockTime+time*float64(min(record.Blocks, largeGrid))
}

func (b *books) smallGrids() (blocks map[event.KernelID]int) {
	for id, sum := range b.grids {
		if mean := sum.blockTime / sum.time; mean < largeGrid/2 {
			if blocks == nil {
				blocks = map[event.KernelID]int{}
			}
			blocks[event.KernelID(id)] = int(mean + 0.5)
		}
	}
	return blocks
}
