package collect

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/stacks"
)

// site is all that one thread can tell of where it was. Calls carry the
// numbers of sites until the namer replaces them with those of stacks.
type site struct {
	stack  *stacks.Stack // nil if none was taken
	python *python.Stack
	ranges *rangePath
	callee shared.Callee
	// The stack was taken from outside, so it goes on into the call.
	throughWrapper bool
	isHostFunction bool // the stack is only a function that the driver ran
}

// identifiers numbers things as they are first seen.
type identifiers struct {
	sites   map[site]event.StackID
	kernels map[string]event.KernelID
	groups  map[event.Group]event.GroupID
	devices map[[16]byte]event.DeviceID

	processNames, threadNames, deviceLabels map[string]bool

	processes event.ProcessID
	threads   event.ThreadID
}

func newIdentifiers() identifiers {
	return identifiers{
		sites: map[site]event.StackID{}, kernels: map[string]event.KernelID{},
		groups: map[event.Group]event.GroupID{}, devices: map[[16]byte]event.DeviceID{},
		processNames: map[string]bool{}, threadNames: map[string]bool{}, deviceLabels: map[string]bool{},
	}
}

// number returns the key's identifier, and adds a new key's entry to a list.
func number[Key comparable, ID ~uint32, Entry any](ids map[Key]ID, key Key, list *[]Entry, entry Entry) ID {
	id, known := ids[key]
	if !known {
		id = ID(len(ids) + 1)
		ids[key], *list = id, append(*list, entry)
	}
	return id
}

func (c *Collector) siteID(s site) event.StackID {
	return number(c.ids.sites, s, &c.raw.sites, s)
}

func (c *Collector) groupID(process, thread, rank string) event.GroupID {
	group := event.Group{
		Process: fewValues(c.ids.processNames, process),
		// Pools number their threads.
		Thread: fewValues(c.ids.threadNames, strings.TrimRight(thread, "0123456789-_:#./ ")),
		Rank:   rank,
	}
	return number(c.ids.groups, group, &c.raw.chunk.Catalog.Groups, group)
}

// fewValues keeps a label's values few, however many names come and go.
func fewValues(seen map[string]bool, value string) string {
	const most = 64
	if value == "" || !seen[value] && len(seen) == most {
		return "other"
	}
	seen[value] = true
	return value
}

// deviceID goes by UUID, since each process may number the devices differently.
func (c *Collector) deviceID(device shared.Device, ordinal int) event.DeviceID {
	uuid := device.Uuid
	if uuid == [16]byte{} {
		uuid[15] = byte(ordinal)
	}
	if id, known := c.ids.devices[uuid]; known {
		return id
	}
	label := fmt.Sprintf("cuda:%d", ordinal)
	for free := 0; c.ids.deviceLabels[label]; free++ {
		label = fmt.Sprintf("cuda:%d", free)
	}
	c.ids.deviceLabels[label] = true
	return number(c.ids.devices, uuid, &c.raw.chunk.Catalog.Devices, event.Device{
		Label: label,
		Name:  unix.ByteSliceToString(device.Name[:]),
		UUID:  fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]),
		SMs:   int64(max(0, device.Multiprocessors)),
	})
}
