package collect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gpublame/attribution/event"
)

func TestSampledStacksStopGrowingAndKeepWhatMatters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var paths pathCounts
	distinct := map[string]bool{}
	play := func(samples int) int {
		for range samples {
			stack := []event.LocationID{1}
			for range 8 {
				stack = slices.Insert(stack, 0, event.LocationID(2+random.ExpFloat64()*2))
			}
			distinct[fmt.Sprint(stack[paths.add(stack):])] = true
		}
		return len(distinct)
	}
	short := play(30_000)
	if long := play(270_000); long > short*5/4 {
		t.Errorf("%d stacks became %d in a run ten times longer", short, long)
	}

	late, whole := []event.LocationID{103, 102, 101, 100, 1}, 0
	for range 3000 {
		if paths.add(late) == 0 {
			whole++
		}
	}
	if whole < 2900 {
		t.Errorf("%d of the 3000 samples of a late phase, 1%% of the run, are whole; want 2900", whole)
	}
}

func TestNoSampleOfAShortRunIsRare(t *testing.T) {
	var paths pathCounts
	for i := range event.LocationID(2*rareShare - 1) {
		if rare := paths.add([]event.LocationID{i + 2, i + 1, 1}); rare != 0 {
			t.Fatalf("sample %d has %d rare frames", i, rare)
		}
	}
}

func TestNewCodeIsSoonWholeInARunOfAnyLength(t *testing.T) {
	var paths pathCounts
	for range 4 * rememberedSamples {
		paths.add([]event.LocationID{1})
	}
	rare := 0
	for range 2000 {
		rare += paths.add([]event.LocationID{2, 1})
	}
	if most := rememberedSamples / rareShare; rare > most {
		t.Errorf("%d of its samples were rare, want at most %d", rare, most)
	}
}
