package python

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"gpublame/internal/capture/shared"
	"gpublame/internal/testkit/harness"
	"gpublame/wrappers"
)

// rig has the library's reader take some stacks, in a scene of rig.py.
func (p interpreter) rig(t testing.TB, scene string, stacks int) *harness.Command {
	library, err := wrappers.BuildLibrary(wrappers.Tables())
	if err != nil {
		t.Fatal(err)
	}
	// The very objects that the library is linked from.
	folder := filepath.Dir(library)
	objects, _ := filepath.Glob(filepath.Join(folder, "python*.o"))
	rig := compile(t, "rig.c", append(objects, filepath.Join(folder, "loader.o"), filepath.Join(folder, "clock.o"), filepath.Join(folder, "address_space.o"), "-U_GNU_SOURCE", "-I"+folder, "-shared", "-fPIC", "-lrt")...)
	return withScripts(t, harness.Bare(t, p.Path, testdata(t, "rig.py"), rig, scene, strconv.Itoa(stacks)))
}

func TestARepeatedStackWritesNoRecord(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		run := python.rig(t, "launch", 5000).Succeed()
		if found, records := run.Printed(t, "with_frames"), run.Printed(t, "records"); found != 5000 || records != 0 {
			t.Errorf("%v stacks wrote %v records, want 5000 and 0", found, records)
		}
	})
}

//gpublame:also sanitizers
func TestSamplesSurviveHalfBuiltFrames(t *testing.T) {
	harness.Slow(t)
	eachPython(t, func(t *testing.T, python interpreter) {
		run := python.rig(t, "churn", 30_000).Succeed()
		if taken, found := run.Printed(t, "taken"), run.Printed(t, "with_frames"); found < 0.95*taken {
			t.Errorf("%v of %v samples have Python frames, want 95%%", found, taken)
		}
	})
}

// BenchmarkStack takes a known stack of 30 frames, one of 1,000. The target at a
// launch is 300 ns.
func BenchmarkStack(b *testing.B) {
	for _, scene := range []string{"launch", "sample"} {
		b.Run(scene, func(b *testing.B) {
			eachPython(b, func(b *testing.B, python interpreter) {
				b.ReportMetric(python.rig(b, scene, b.N).Timed().Printed(b, "nanoseconds")/float64(b.N), "ns/op")
			})
		})
	}
}

// BenchmarkBlocked reads 30 frames from outside.
func BenchmarkBlocked(b *testing.B) {
	eachPython(b, func(b *testing.B, python interpreter) {
		command := python.rig(b, "block", 1)
		command.Stdout = nil
		facts, err := command.StdoutPipe()
		if err != nil {
			b.Fatal(err)
		}
		defer command.Start().Wait()
		defer func() { _ = command.Process.Kill() }()
		layout := new(shared.Layout)
		slot := &layout.Threads[0]
		slot.Tid = uint32(command.Process.Pid)
		if err := errors.Join(binary.Read(facts, binary.NativeEndian, &layout.Python), binary.Read(facts, binary.NativeEndian, &slot.Python)); err != nil {
			b.Fatal(err)
		}
		thread := NewProcess(layout, NewStore()).Thread(slot)
		for b.Loop() {
			if stack, _ := thread.Blocked(0); stack == nil || len(stack.lines) < 30 {
				b.Fatalf("got the stack %v", stack)
			}
		}
	})
}
