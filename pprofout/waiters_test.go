package pprofout

import (
	"fmt"
	"strings"
	"testing"

	"gpublame/attribution/event"
)

func TestLabelsTieWaitsToTheirCausesAndGroups(t *testing.T) {
	s := newScene()
	second, first := s.stack("second cudaMemcpy"), s.stack("first cudaFree")
	alone, launch := s.stack("alone cudaFree"), s.stack("launch cudaLaunchKernel")
	s.blame.Together = [][]event.StackID{{first, second}}
	s.add(key{Stack: second, Reason: event.BlockingCopy}, values{Wait: 900, Gain: 50})
	s.add(key{Stack: first, Reason: event.Free}, values{Syncs: 1})
	s.add(key{Stack: alone, Reason: event.Free}, values{Wait: 5})
	s.add(key{Stack: launch, Waiter: second, Reason: event.BlockingCopy}, values{WaitCause: 900})
	s.add(key{Stack: launch, Waiter: alone, Reason: event.Free}, values{WaitCause: 5})
	s.add(key{Stack: second}, values{HostTime: 1})
	var got []string
	for _, sample := range s.build(t).Sample {
		got = append(got, fmt.Sprint(sample.Location[1].Line[0].Function.Name, sample.Label[LabelSite], sample.Label[LabelTogether]))
	}
	wantEqual(t, "labels", strings.Join(got, ", "), "second[w3] [g1], first[w2] [g1], alone[w1] [], launch[w3] [g1], launch[w1] [], second[] []")
}

func TestOnlyTheLargestSitesAreLabelled(t *testing.T) {
	s := newScene()
	const sites = 200
	for i := range int64(sites) {
		stack := s.stack(fmt.Sprintf("f%d cudaFree", i))
		s.blame.Together = append(s.blame.Together, []event.StackID{stack})
		s.add(key{Stack: stack, Reason: event.Free}, values{Wait: i + 1, Gain: i})
	}
	for i, sample := range s.build(t).Sample {
		got := []bool{sample.Label[LabelSite] != nil, sample.Label[LabelTogether] != nil}
		wantEqual(t, fmt.Sprint("labels of site ", i), got, []bool{i >= sites-48, i >= sites-48})
	}
}

func TestAnUnknownLossCountsAsTheWorst(t *testing.T) {
	var got []event.Damage
	totals, err := ReadTotals(lossyScene().build(t))
	must(t, err)
	for _, loss := range totals.Losses {
		got = append(got, loss.Damage())
	}
	wantEqual(t, "damage", got, []event.Damage{event.CallsLost, event.CallsLost, event.GPUTimesLost, event.DetailLost})
}
