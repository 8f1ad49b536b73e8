package madeup

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"

	"gpublame/attribution"
	"gpublame/internal/recording"
)

// The chunks are of the size that Chunks decodes ahead, and Next does not.
func TestAJobReadsTheSameInBothWays(t *testing.T) {
	var file bytes.Buffer
	if err := (Job{Threads: 3, Stacks: 200, Events: 100_000}).Record(&file); err != nil {
		t.Fatal(err)
	}
	ahead, errAhead := recording.NewReader(bytes.NewReader(file.Bytes()))
	plain, errPlain := recording.NewReader(&file)
	if err := errors.Join(errAhead, errPlain); err != nil {
		t.Fatal(err)
	}
	engine := attribution.New(attribution.CriticalPath)
	for got := range ahead.Chunks {
		if want, err := plain.Next(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("the chunks differ at the watermark %d; error %v", got.Events.Watermark, err)
		}
		engine.Add(&got.Events)
	}
	if _, err := plain.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last chunk: %v", err)
	}
	if blame := engine.Finish(); blame.Kernels < 30_000 || blame.UnmatchedWork+blame.UntimedLaunches > 0 {
		t.Errorf("got %d kernels, %d with no launch, and %d launches with no times", blame.Kernels, blame.UnmatchedWork, blame.UntimedLaunches)
	}
}
