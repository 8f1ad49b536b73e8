package trace

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gpublame/internal/capture/shared"
	"gpublame/wrappers"
)

// script writes a thread's records as the library does.
type script struct {
	*thread
	output bytes.Buffer
	now    int64
}

func newScript(output io.Writer) *script {
	s := &script{}
	r := &reader{functions: newFunctions(wrappers.Tables(), syntax{}, nil), drainedAt: math.MaxInt64 - 1, kernels: map[string][]byte{}}
	if output == nil {
		output = &s.output
	}
	r.log = newLog([]io.Writer{output})
	s.thread = &thread{process: &process{reader: r, names: kernelNames{}}, ring: new(shared.Ring), lineStart: "1/1 "}
	return s
}

func (s *script) add(fixed any, kind uint16, rest int) {
	at := len(s.queue)
	s.queue, _ = binary.Append(s.queue, binary.LittleEndian, fixed)
	s.queue = append(s.queue, make([]byte, (rest+7)&^7)...)
	binary.LittleEndian.PutUint32(s.queue[at:], uint32(len(s.queue)-at)<<16|uint32(kind))
	s.now += 1000
}

func (s *script) enter(name string, frame uint64) {
	number := 1 + slices.IndexFunc(s.functions[1:], func(f function) bool { return f.Name == name })
	s.functions[number].prepare()
	s.add(shared.EnterRecord{Function: uint16(number), Start: s.now, Frame: frame}, shared.RecordEnter, s.functions[number].plan.ArgumentsSize)
}

func (s *script) leave(frame uint64) {
	s.add(shared.LeaveRecord{End: s.now, Frame: frame}, shared.RecordLeave, 4)
}

func (s *script) run() {
	s.ready = byNextTime{s.thread}
	s.merge(s.drainedAt)
}

func (s *script) finish(t testing.TB) string {
	s.end()
	if err := s.log.close(); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^1/1 \S+ `).ReplaceAllString(s.output.String(), "")
}

func TestALongCallComesAfterTheCallsInsideIt(t *testing.T) {
	s := newScript(nil)
	s.enter("cudaDeviceReset", 9)
	s.enter("cuProfilerStop", 8)
	s.leave(8)
	s.enter("cuCtxSynchronize", 8)
	s.run()
	s.catchUp(int64(2 * time.Second))
	s.leave(8)
	s.enter("cuProfilerStart", 8)
	s.leave(8)
	s.leave(9)
	want := `# 1/1 has been in cudaDeviceReset() for 2s
| cuProfilerStop() = CUDA_SUCCESS <1.000 us>
# 1/1 has been in cuCtxSynchronize() for 2s
| cuCtxSynchronize() = CUDA_SUCCESS <1.000 us, resumed>
| cuProfilerStart() = CUDA_SUCCESS <1.000 us>
cudaDeviceReset() = cudaSuccess <7.000 us, resumed>
`
	if got := s.finish(t); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestFewCallsAreHeldHoweverManyAreInsideOne(t *testing.T) {
	s := newScript(nil)
	s.enter("cudaDeviceReset", 9)
	at := len(s.queue)
	s.enter("cuProfilerStop", 8)
	s.leave(8)
	s.queue = append(s.queue, bytes.Repeat(s.queue[at:], 3*mostHeld)...)
	if s.run(); len(s.held)+len(s.spare) > mostHeld+1 {
		t.Errorf("%d calls are in memory", len(s.held)+len(s.spare))
	}
	if got := strings.Count(s.finish(t), "| cuProfilerStop()"); got != 3*mostHeld+1 {
		t.Errorf("got %d calls, want %d", got, 3*mostHeld+1)
	}
}

func TestRecordsThatTheProgramHasOverwrittenAreCounted(t *testing.T) {
	s, random := newScript(io.Discard), rand.New(rand.NewPCG(3, 4))
	kinds := []uint16{shared.RecordEnter, shared.RecordEnter, shared.RecordLeave, shared.RecordLeave, shared.RecordName, shared.RecordImage, 0}
	for range 50_000 {
		record := make([]byte, 8+8*random.IntN(30))
		for i := range record {
			record[i] = byte(random.IntN(256) >> random.IntN(9) * random.IntN(2))
		}
		if len(record) >= 24 {
			binary.LittleEndian.PutUint64(record[16:], random.Uint64N(3))
		}
		binary.LittleEndian.PutUint32(record, uint32(len(record))<<16|uint32(kinds[random.IntN(len(kinds))]))
		s.queue = append(s.queue, record...)
	}
	if s.finish(t); s.damaged == 0 || s.calls == 0 {
		t.Errorf("%d records were damaged and %d calls written; want some of each", s.damaged, s.calls)
	}
}

func BenchmarkLaunchFromRecordsToLine(b *testing.B) {
	s := newScript(io.Discard)
	s.now = 12_345_678_901
	s.enter("cuLaunchKernel", 9)
	for _, a := range s.functions[binary.LittleEndian.Uint16(s.queue[4:])].arguments {
		copy(s.queue[24+a.offset:], map[int]string{4: "\x80", 8: "\x10\x32\x54\x76\x98\x7f"}[a.form.size])
	}
	s.leave(9)
	for b.Loop() {
		s.taken = 0
		s.run()
	}
	s.finish(b)
}
