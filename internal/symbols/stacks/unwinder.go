package stacks

import (
	"encoding/binary"
	"slices"

	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/unwind"
)

// Unwinder finishes the stacks of one process.
type Unwinder struct {
	space space
	store *Store
	rules *shared.RuleTable

	generation uint32
	steps      map[uint64]step // in that generation

	addresses []uint64
	frames    []Frame
}

// step is what is known of one address.
type step struct {
	frame     Frame
	rule      unwind.Rule
	hasRule   bool
	published bool
}

const maxCachedSteps = 1 << 17

// NewUnwinder returns the unwinder of the process that shares layout.
func NewUnwinder(pid int, layout *shared.Layout, files *Files, store *Store) *Unwinder {
	return &Unwinder{
		space: space{pid: pid, layout: layout, files: files},
		store: store, rules: layout.RuleTable(), steps: map[uint64]step{},
	}
}

// refresh lets rules expire when a library has been unloaded.
func (u *Unwinder) refresh() {
	if generation := u.space.generation(); generation != u.generation {
		u.generation = generation
		u.rules.Reset(generation)
		clear(u.steps)
	} else if len(u.steps) >= maxCachedSteps {
		clear(u.steps)
	}
}

func (u *Unwinder) step(address uint64, generation uint32) step {
	if generation != u.generation {
		return step{frame: u.space.frame(address, generation)}
	}
	known, ok := u.steps[address]
	if !ok {
		if known.frame = u.space.frame(address, generation); known.frame.File != nil {
			u.steps[address] = known
		}
	}
	return known
}

// rule returns the rule at an address, and publishes it while the table's load
// is under the limit.
func (u *Unwinder) rule(address uint64, generation uint32, loadLimit float64) unwind.Rule {
	known := u.step(address, generation)
	before := known
	if !known.hasRule {
		known.rule, known.hasRule = known.frame.File.rule(known.frame.Address), true
	}
	if generation != u.generation {
		return known.rule
	}
	// An address in no file may be in one that is not known yet. A call's stack
	// comes after the module list, so there it is generated code.
	// No rule leads out of the loader's lazy binding, so its samples are left to come here.
	if file := known.frame.File; !known.published && u.rules.Load() < loadLimit && (loadLimit == callLoad || file != nil && !file.isLoader()) {
		u.rules.Publish(address, known.rule)
		known.published = true
	}
	if known != before && known.frame.File != nil {
		u.steps[address] = known
	}
	return known.rule
}

// Samples land anywhere, so their rules must leave room for those of calls.
const sampleLoad, callLoad = 0.4, 0.8

// Finish completes a stack that the process walked as far as it could. Walked
// holds its addresses, and mirror the stack memory that it handed over.
func (u *Unwinder) Finish(record shared.StackRecord, walked []byte, mirror *Mirror) *Stack {
	u.refresh()
	addresses := u.addresses[:0]
	for range min(int(record.Frames), len(walked)/8, shared.MaxFrames) {
		addresses, walked = append(addresses, binary.NativeEndian.Uint64(walked)), walked[8:]
	}
	complete := record.End == shared.StackComplete
	if record.End == shared.StackRaw || record.End == shared.StackRawExact {
		loadLimit := callLoad
		if record.Sampled != 0 {
			loadLimit = sampleLoad
		}
		raw := u.store.Buffer(record.Bytes)
		mirror.read(record.Rest.Sp, raw)
		snapshot := unwind.Snapshot{
			Registers: unwind.Registers{PC: record.Rest.Pc, SP: record.Rest.Sp, FP: record.Rest.Fp, LR: record.Rest.Lr},
			Exact:     record.End == shared.StackRawExact,
			Stack:     raw,
			Module:    u.modules(record.Generation),
		}
		addresses, complete = unwind.Walk(snapshot, func(address uint64) unwind.Rule {
			return u.rule(address, record.Generation, loadLimit)
		}, addresses)
	}
	return u.stack(addresses, record.Generation, complete, record.Sampled != 0)
}

// Blocked walks the stack of a thread that is in a system call, where only its
// program counter and stack pointer are known.
func (u *Unwinder) Blocked(pc, sp uint64, memory []byte) *Stack {
	u.refresh()
	snapshot := unwind.Snapshot{
		Registers: unwind.Registers{PC: pc, SP: sp},
		Exact:     true,
		Stack:     memory,
		Module:    u.modules(u.generation),
	}
	addresses, complete := unwind.WalkWithoutFP(snapshot, func(address uint64) unwind.Rule {
		return u.rule(address, u.generation, 0)
	}, u.addresses[:0])
	return u.stack(addresses, u.generation, complete, true)
}

func (u *Unwinder) modules(generation uint32) func(uint64) (*unwind.Table, uint64) {
	return func(address uint64) (*unwind.Table, uint64) {
		frame := u.step(address, generation).frame
		if frame.File == nil {
			return nil, 0
		}
		return frame.File.table, address - frame.Address
	}
}

func (u *Unwinder) stack(addresses []uint64, generation uint32, complete, sampled bool) *Stack {
	if len(addresses) > shared.MaxFrames {
		addresses, complete = addresses[:shared.MaxFrames], false
	}
	u.addresses, u.frames = addresses, u.frames[:0]
	for _, address := range addresses {
		u.frames = append(u.frames, u.step(address, generation).frame)
	}
	if sampled {
		return &Stack{Frames: slices.Clone(u.frames), Truncated: !complete, Sampled: true}
	}
	return u.store.intern(u.frames, !complete)
}
