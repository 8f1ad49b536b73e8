package record

import (
	"slices"
	"testing"

	"gpublame/attribution/event"
)

func TestNeighboursAreThoseOnTheRunsDevices(t *testing.T) {
	const answer = "GPU-1, /home/me/secret/bin/python3\nGPU-2, ./elsewhere\nGPU-1, /usr/bin/python3\nGPU-1, ./serve\nNo devices were found\n"
	got := neighbours(answer, []event.Device{{UUID: "GPU-1"}})
	if want := []string{"python3", "serve"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
