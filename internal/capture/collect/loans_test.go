package collect

import (
	"fmt"
	"slices"
	"testing"

	"gpublame/attribution/event"
)

// lending plays the namer's part for kernels.
type lending struct {
	*namer
	whole event.Catalog
}

func newLending() *lending {
	l := &lending{namer: newNamer(nil, "", new(overflow))}
	l.catalog, l.whole.Kernels = &l.whole, make([]event.Kernel, freeNames)
	return l
}

func TestEveryPeriodNamesItsOwnKernelsAndTheCatalogStopsGrowing(t *testing.T) {
	l := newLending()
	for period := range int64(5) {
		l.term = term{since: 10*period + 1, now: 10*period + 5}
		ids := map[string]event.KernelID{}
		for i := range mostLoans {
			name := fmt.Sprint("kernel_", period, "_", i)
			if i == 0 {
				name = "steady"
			}
			ids[name] = l.lendToKernel(name)
		}
		if id := l.lendToKernel("one_too_many"); id != 0 {
			t.Fatalf("period %d lent out %d, which it holds itself", period, id)
		}
		table := l.overflow.kernels.withBorrowers(l.whole.Kernels)
		for name, id := range ids {
			if got := event.Entry(table, id).Name; got != name {
				t.Fatalf("in period %d, %s is called %q", period, name, got)
			}
		}
	}
	if late := l.whole.Kernels[freeNames:]; len(late) != mostLoans || slices.ContainsFunc(late, func(k event.Kernel) bool { return k != rareKernel }) {
		t.Errorf("the run has %d late kernels, want %d that are all %s", len(late), mostLoans, rareKernels)
	}
}

func TestNothingIsLentWhileNoPeriodIsOpen(t *testing.T) {
	if id := newLending().lendToKernel("late"); id != 0 {
		t.Errorf("it got %d", id)
	}
}

func TestACapturedStackKeepsItsLoan(t *testing.T) {
	l := newLending()
	lend := func(period int64, line int) event.StackID {
		l.term = term{since: 10*period + 1, now: 10*period + 5}
		return l.lendToStack(&meaning{stack: event.Stack{Locations: []event.LocationID{event.LocationID(line)}}, foldedKey: fmt.Sprint(line)})
	}
	l.followCaptures(&event.Call{Op: event.OpCaptureBegin, Status: event.Succeeded})
	captured := lend(0, 1)
	l.followCaptures(&event.Call{Op: event.OpCaptureEnd})
	plain := lend(0, 2)
	for line := 3; line < 2*mostLoans; line++ {
		lend(int64(1+line/1000), line)
	}
	table := l.overflow.stacks.withBorrowers(l.whole.Stacks)
	if kept, other := table[captured-1].Locations[0], table[plain-1].Locations[0]; kept != 1 || other == 2 {
		t.Errorf("the two loans are now of lines %d and %d, want 1 and a later one than 2", kept, other)
	}
}
