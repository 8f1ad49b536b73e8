package torchtrace

import "runtime/debug"

// A list of so many items is a large part of the heap.
const longList = 1 << 20

// hold appends to one of a trace's lists. Left to itself, the runtime would keep the outgrown
// copies of long ones, and as much again in garbage. They have no pointers, so collecting is cheap.
func hold[Item any](list *[]Item, item Item) {
	moves := len(*list) == cap(*list)
	*list = append(*list, item)
	if moves && len(*list) > longList {
		debug.SetGCPercent(15)
		debug.FreeOSMemory()
	}
}
