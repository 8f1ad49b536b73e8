package collect

import (
	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols"
)

// This file numbers kernels. The collector numbers the first freeNames for good, and
// later ones only within their chunk: the namer decides what becomes of those.

const passingKernel event.KernelID = 1 << 31

var rareKernel = event.Kernel{Name: rareKernels, SystemName: rareKernels}

// kernelName is what the library has said of one of its keys.
type kernelName struct {
	key  uint64
	id   event.KernelID
	name string // in place of that, past the limit
}

// nameKernel forgets a key when the library does, which sends its name again on its next use.
func (t *thread) nameKernel(key uint64, name []byte) {
	named := kernelName{key: key, id: t.ids.kernels[string(name)]}
	if named.id == 0 {
		named.name = string(name)
	}
	t.kernels[shared.NameSlot(key)], t.lastKernel = named, named
}

func (t *thread) kernel(key uint64) event.KernelID {
	last := &t.lastKernel
	if last.key != key {
		if *last = t.kernels[shared.NameSlot(key)]; last.key != key {
			*last = kernelName{key: key}
		}
	}
	if last.name == "" {
		return last.id
	}
	id := t.kernelID(last.name)
	if id&passingKernel == 0 {
		*last = kernelName{key: key, id: id}
		t.kernels[shared.NameSlot(key)] = *last
	}
	return id
}

func (c *Collector) kernelID(name string) event.KernelID {
	if len(c.ids.kernels) < freeNames || c.ids.kernels[name] != 0 {
		return number(c.ids.kernels, name, &c.raw.kernels, name)
	}
	return passingKernel | c.raw.passingKernels.number(name)
}

func kernelNamed(name string) event.Kernel {
	return event.Kernel{Name: symbols.KernelName(name), SystemName: name}
}

// nameKernels adds a chunk's new kernels to the catalog, and replaces its passing numbers.
func (n *namer) nameKernels(p *rawChunk) {
	for _, name := range p.kernels {
		n.catalog.Kernels = append(n.catalog.Kernels, kernelNamed(name))
	}
	names, batch := p.passingKernels.all, &p.chunk.Events
	if len(names) == 0 {
		return
	}
	for _, calls := range [][]event.Call{batch.Calls, batch.Overdue} {
		for i := range calls {
			if call := &calls[i]; call.Kernel&passingKernel != 0 {
				call.Kernel, _ = n.lateKernel(names[call.Kernel&^passingKernel-1], call.End-call.Start)
			}
		}
	}
	for i := range batch.Work {
		if work := &batch.Work[i]; work.Kernel&passingKernel != 0 {
			var isOwn bool
			// The mean grid of a shared identifier would be that of no kernel.
			if work.Kernel, isOwn = n.lateKernel(names[work.Kernel&^passingKernel-1], work.End-work.Start); !isOwn {
				work.Blocks = 0
			}
		}
	}
}

// lateKernel returns the identifier of a kernel past the limit, which has just taken some time.
func (n *namer) lateKernel(name string, length int64) (id event.KernelID, isOwn bool) {
	if id := n.lateKernels[name]; id != 0 {
		return freeNames + id, true
	}
	if n.kernelBudget.grant(name, length) {
		return n.addLateKernel(name, kernelNamed(name)), true
	}
	if id := n.lendToKernel(name); id != 0 {
		return id, false
	}
	n.overflow.foldedKernels.Add(1)
	return n.addLateKernel(rareKernel, rareKernel), false
}

func (n *namer) addLateKernel(key any, kernel event.Kernel) event.KernelID {
	return freeNames + number(n.lateKernels, key, &n.catalog.Kernels, kernel)
}
