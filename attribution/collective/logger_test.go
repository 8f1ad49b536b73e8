package collective

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"gpublame/attribution/event"
)

func wholeLog(l *Logger) Log { return l.Log(0, math.MaxInt64, func(int64) bool { return true }) }

func TestTimeAloneLeavesOutComputeAndIsSharedAmongCollectives(t *testing.T) {
	l := NewLogger(false)
	gemm, reduce := l.Activity(Activity{Kernel: "gemm", Kind: Compute}), l.Activity(Activity{Kernel: "reduce", Kind: Collective})
	l.AddWork(gemm, 100, 200)
	l.AddWork(reduce, 150, 500)
	early := wholeLog(l)
	l.AddWork(gemm, 250, 300)
	l.AddWork(reduce, 400, 600)
	entries := wholeLog(l).Known.Entries
	if got := []int64{early.Known.Entries[0].Alone, entries[0].Alone, entries[1].Alone}; !reflect.DeepEqual(got, []int64{300, 200, 150}) {
		t.Errorf("alone = %v, want 300 so far, and then 200 and 150", got)
	}
}

func TestALongLogIsBoundedAndItsLeadsAreFair(t *testing.T) {
	const steps, kernels = 20_000, 30
	l := NewLogger(true)
	reduce, now := l.Activity(Activity{Kernel: "reduce", Kind: Collective}), int64(1)
	for range steps {
		for i := range int64(kernels) {
			l.AddWork(l.Activity(Activity{Kernel: strings.Repeat("k", int(i+1)), Kind: Compute}), now, now+1000*(i+1))
			now += 1000 * (i + 1)
		}
		l.AddWork(reduce, now, now+10)
		now += 10
	}
	log := wholeLog(l)
	x := &log.Known
	if items := len(x.Entries) + len(x.shares); items > mostItems+4*blockLength || x.Entries[0].Number != 0 || x.Entries[len(x.Entries)-1].Number != steps-1 {
		t.Errorf("the log has %d items, from number %d to %d", items, x.Entries[0].Number, x.Entries[len(x.Entries)-1].Number)
	}
	var longest, all float64
	for _, share := range x.shares {
		if all += float64(share.Time); len(log.Activities[share.Activity].Kernel) == kernels {
			longest += float64(share.Time)
		}
	}
	if want := 2.0 / (kernels + 1); math.Abs(longest/all/want-1) > 0.15 {
		t.Errorf("the longest kernel has %.3f of the leads, want %.3f", longest/all, want)
	}
}

func TestALogComesBackFromJSONUnlessItIsDamaged(t *testing.T) {
	l := NewLogger(false)
	l.AddWork(1, 10, 20)
	l.AddSample(l.Activity(Activity{Stack: 7}), 4)
	l.AddWork(l.Activity(Activity{Kernel: "reduce", Kind: Collective}), 50, 90)
	want := wholeLog(l)
	data, _ := json.Marshal(want)
	var got Log
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	want.Activities = want.Activities[:1]
	tooFew, _ := json.Marshal(want)
	for _, damaged := range []string{string(tooFew), `{"activities":[{}],"known":"AgI="}`, `{"activities":[{}],"known":"AQAAAAAA"}`} {
		if err := json.Unmarshal([]byte(damaged), new(Log)); err == nil {
			t.Errorf("%s was taken", damaged)
		}
	}
}

func TestWorkIsACollectiveByItsNameOrItsCall(t *testing.T) {
	for _, c := range []struct {
		kernel, caller string
		work           event.WorkKind
		want           Kind
	}{
		{"ncclDevKernel_AllReduce_Sum_f32_RING_LL", "main", event.KernelWork, Collective},
		{"vllm::cross_device_reduce_1stage<float, 4>", "main", event.KernelWork, Collective},
		{"deep_ep::intranode::dispatch<8>", "main", event.KernelWork, Collective},
		{"two_shot_all_reduce_kernel", "main", event.KernelWork, Collective},
		{"my_exchange", "ncclAllReduce", event.KernelWork, Collective},
		{"my_exchange", "main", event.KernelWork, Suspect},
		{"learnt", "main", event.KernelWork, Collective},
		{"at::native::reduce_kernel<512>", "ncclAllReduce", event.KernelWork, Compute},
		{"", "ncclAllGather", event.CopyPeer, Collective},
		{"", "ncclCommInitRank", event.CopyDtoD, Compute},
	} {
		catalog := &event.Catalog{
			Kernels: []event.Kernel{{Name: c.kernel}}, Locations: []event.Location{{Lines: []event.Line{{Function: c.caller}}}},
			Stacks: []event.Stack{{Locations: []event.LocationID{1}}},
		}
		if got := NewKinds(catalog, []string{"learnt"}).Of(event.Leaf{Kind: event.GPUWork, Work: c.work, Kernel: 1}, 1); got != c.want {
			t.Errorf("%q under %s is of kind %d, want %d", c.kernel, c.caller, got, c.want)
		}
	}
}
