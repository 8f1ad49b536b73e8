package collective

import (
	"fmt"
	"testing"
)

// memberOf takes the starts and ends of a kernel's runs, in microseconds.
func memberOf(kernel string, offset int64, times ...int64) Member {
	log := &Log{Activities: []Activity{{Kernel: kernel, Kind: Collective}}}
	for i := 0; i < len(times); i += 2 {
		log.Known.Add(Entry{Start: offset + times[i]*1000, End: offset + times[i+1]*1000, Number: uint32(i / 2)}, nil)
	}
	return Member{Log: log}
}

func wantMeetings(t *testing.T, j *Job, want string) {
	t.Helper()
	if got := fmt.Sprint(j.Meetings); got != want {
		t.Errorf("meetings = %s, want %s", got, want)
	}
}

func TestALogThatBeginsLaterIsAlignedByItsEnds(t *testing.T) {
	const hour = 3600e9
	j := Match([]Member{
		memberOf("reduce", 0, 0, 900, 1000, 2300, 3000, 3100, 4000, 5700, 6000, 6150),
		memberOf("reduce", hour, 2200, 2301, 2500, 3100, 5600, 5701, 5800, 6150),
	})
	wantMeetings(t, j, "[[{1 0} {0 1}] [{0 2} {1 1}] [{1 2} {0 3}] [{0 4} {1 3}]]")
	if abs(j.Offsets[1]+hour) > 2000 {
		t.Errorf("the offset is %d, want an hour back", j.Offsets[1])
	}
}

// The times of the first step are FSDP's, with both ranks on one H100. Traces say neither that, nor that they have one clock.
func TestRanksThatTakeTurnsOnAGPUAreMatchedInOrder(t *testing.T) {
	var first, second []int64
	var want []string
	for step := range int64(6) {
		for i, time := range []int64{7525, 41957, 41959, 42124, 42303, 46475, 46539, 46585} {
			start := step*41300 + step*step*70
			first, second = append(first, start+time), append(second, start+[]int64{39651, 39692, 39697, 44214, 44290, 44361, 44870, 48739}[i])
		}
		for i := 4 * step; i < 4*step+4; i++ {
			want = append(want, fmt.Sprintf("[{%d %d} {%d %d}]", 1-i%2, i, i%2, i))
		}
	}
	members := []Member{memberOf("gather", 0, first...), memberOf("gather", 0, second...)}
	for _, known := range []Member{{}, {Clock: 1}, {Clock: 1, SharesGPU: true}} {
		for i := range members {
			members[i].Clock, members[i].SharesGPU = known.Clock, known.SharesGPU
		}
		j := Match(members)
		if wantMeetings(t, j, fmt.Sprint(want)); j.Unfollowed() != 0 {
			t.Errorf("%d ns are not followed, want none", j.Unfollowed())
		}
	}
}

func TestWaitingForARankThatWasNotMatchedIsUnfollowed(t *testing.T) {
	members := []Member{
		memberOf("reduce", 0, 0, 50, 1000, 9000, 9900, 9950, 11000, 11050),
		memberOf("reduce", 0, 0, 50, 9900, 9950, 11000, 11050),
	}
	members[0].Clock, members[1].Clock = 1, 1
	if got := Match(members).Unfollowed(); got != 8000*1000 {
		t.Errorf("%d ns are not followed, want the 8 ms of the collective that the second lacks", got)
	}
}

func TestCommunicatorsThatEndApartAreToldApart(t *testing.T) {
	members := []Member{memberOf("reduce", 0, 0, 9000), memberOf("reduce", 0, 8950, 9001), memberOf("reduce", 0, 0, 9500), memberOf("reduce", 0, 9450, 9502)}
	for i := range members {
		members[i].Clock = 1
	}
	wantMeetings(t, Match(members), "[[{1 0} {0 0}] [{3 0} {2 0}]]")
}
