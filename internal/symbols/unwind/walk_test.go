package unwind

import (
	"encoding/binary"
	"slices"
	"testing"
)

// The made-up program: each function has a page, and the stack starts at bottom.
const (
	leaf     = 0x101000 // has pushed nothing
	epilogue = 0x102000 // has popped fp, though its rule does not say so
	framed   = 0x103000
	entry    = 0x104000
	bottom   = 0x7000_0000
)

func madeUpRule(address uint64) Rule {
	switch address &^ 0xfff {
	case leaf:
		return plainRule(SP, 8)
	case epilogue:
		return savingRule(SP, 8)
	case framed:
		return savingRule(FP, 16)
	case entry:
		return Rule{CFABase: Outermost}
	}
	return Rule{CFABase: Unusable}
}

func snapshotOf(pc, fp uint64, words ...uint64) Snapshot {
	stack, _ := binary.Append(nil, binary.LittleEndian, words)
	return Snapshot{Registers: Registers{PC: pc, SP: bottom, FP: fp}, Exact: true, Stack: stack}
}

func TestWalkEnds(t *testing.T) {
	for _, test := range []struct {
		name     string
		snapshot Snapshot
		want     []uint64
		complete bool
	}{
		{"at the entry", snapshotOf(leaf, bottom+8, framed+5, 0, entry+5), []uint64{leaf, framed + 4, entry + 4}, true},
		{"with fp popped", snapshotOf(epilogue, bottom+8, framed+5, 0, entry+5), []uint64{epilogue, framed + 4, entry + 4}, true},
		{"at a zero return address", snapshotOf(leaf, 0, 0), []uint64{leaf}, true},
		{"with no rule", snapshotOf(leaf, 0, 0x999), []uint64{leaf, 0x998}, false},
		{"at the end of the copy", snapshotOf(leaf, 0, leaf+5), []uint64{leaf, leaf + 4}, false},
		{"when frames form a cycle", snapshotOf(framed, bottom, bottom, framed+5), []uint64{framed, framed + 4}, false},
		{"when fp is wild", snapshotOf(framed, 1<<64-20, 0, 0), []uint64{framed}, false},
	} {
		if got, complete := Walk(test.snapshot, madeUpRule, nil); !slices.Equal(got, test.want) || complete != test.complete {
			t.Errorf("%s: Walk = %x, %v, want %x, %v", test.name, got, complete, test.want, test.complete)
		}
	}
}

func TestSearchPassesOverSlotsThatLeadNowhere(t *testing.T) {
	s := snapshotOf(leaf, 0, framed+5,
		0, 0, // zeros, which would end a walk
		bottom+8, framed+7, // a frame whose caller is below it
		bottom+56, framed+9, // the real frame
		0, entry+5)
	got, complete := WalkWithoutFP(s, madeUpRule, []uint64{1})
	if want := []uint64{1, leaf, framed + 4, framed + 8, entry + 4}; !slices.Equal(got, want) || !complete {
		t.Errorf("WalkWithoutFP = %x, %v, want %x, true", got, complete, want)
	}
}

func TestSearchGivesUpInBoundedTime(t *testing.T) {
	// Each slot starts a long walk that runs off the stack.
	words := slices.Repeat(append(slices.Repeat([]uint64{leaf + 5}, 400), 0), 1000)
	asked := 0
	got, complete := WalkWithoutFP(snapshotOf(framed, 0, words...), func(address uint64) Rule {
		asked++
		return madeUpRule(address)
	}, nil)
	if complete || len(got) != 1 || asked > mostTrialSteps+MaxFrames {
		t.Errorf("WalkWithoutFP = %x, %v, after %d rules", got, complete, asked)
	}
}

func TestWalksDoNotAllocate(t *testing.T) {
	s, into := snapshotOf(leaf, bottom+8, framed+5, 0, entry+5), make([]uint64, 0, MaxFrames)
	if count := testing.AllocsPerRun(10, func() { Walk(s, madeUpRule, into); WalkWithoutFP(s, madeUpRule, into) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(uint64(leaf), uint64(bottom+8), snapshotOf(0, 0, framed+5, 0, entry+5).Stack)
	f.Add(uint64(framed), uint64(0), snapshotOf(0, 0, bottom+16, epilogue+5, bottom, leaf+5, 0).Stack)
	f.Fuzz(func(t *testing.T, pc, fp uint64, stack []byte) {
		s := Snapshot{Registers: Registers{PC: pc, SP: bottom, FP: fp}, Stack: stack}
		with, _ := Walk(s, madeUpRule, nil)
		without, _ := WalkWithoutFP(s, madeUpRule, nil)
		if most := min(MaxFrames, len(stack)+1); len(with) > most || len(without) > most {
			t.Errorf("%d and %d frames from %d bytes", len(with), len(without), len(stack))
		}
	})
}

func TestSearchPassesOverACopyOfTheEntrysAddress(t *testing.T) {
	s := snapshotOf(framed, 0, 0, entry+5, bottom+32, framed+9, 0, entry+5)
	got, complete := WalkWithoutFP(s, madeUpRule, nil)
	if want := []uint64{framed, framed + 8, entry + 4}; !slices.Equal(got, want) || !complete {
		t.Errorf("WalkWithoutFP = %x, %v, want %x, true", got, complete, want)
	}
}
