package event

import (
	"regexp"
	"strings"
	"time"
)

// Profiles of format 1, and recordings up to format 2, hold only the words of their
// losses and notices. These are those words, so they never change.

var releasedLosses = []struct {
	opening   string
	kind      LossKind
	hasDetail bool // which is the rest
}{
	{"records lost because", LostRecords, false},
	{"damaged records", DamagedRecords, false},
	{"threads not recorded because ", UnrecordedThreads, true},
	{"processes were not recorded: ", UnrecordedProcesses, true},
	{"processes wrote over", OverwrittenProcesses, false},
	{"programs loaded the CUDA driver, but could not be recorded: ", StrayPrograms, true},
	{"GPU records dropped", DroppedGPURecords, false},
	{"GPU records matched no launch", UnmatchedWork, false},
	{"launches have no GPU times", UntimedLaunches, false},
	{"threads not sampled", UnsampledThreads, false},
	{"stacks cut short", CutStacks, false},
	{"stacks lack their outer frames", TruncatedStacks, false},
}

// LossFromWords translates a loss of a file that has no kinds.
func LossFromWords(count int64, words string) Loss {
	for _, known := range releasedLosses {
		if rest, found := strings.CutPrefix(words, known.opening); found && known.hasDetail {
			return Loss{known.kind, count, rest}
		} else if found {
			return Loss{Kind: known.kind, Count: count}
		}
	}
	return Loss{Count: count, Detail: words}
}

var releasedNotices = []struct {
	kind  NoticeKind
	words *regexp.Regexp // its group, if it has one, is the length in seconds
}{
	{Truncated, regexp.MustCompile(`^The recording is truncated`)},
	{Lagging, regexp.MustCompile(`^GPU work or a call was still unfinished when`)},
	{GPUFault, regexp.MustCompile(`; the GPU work that was unfinished then may be \[unknown\]\.$`)},
	{Crashed, regexp.MustCompile(` was killed by SIG(?:KILL|SEGV|ABRT|BUS|ILL|FPE|SYS|TRAP|XCPU|XFSZ)\.$`)},
	{Hang, regexp.MustCompile(`had not returned after (\S+) s`)},
	{NoGPUTimes, regexp.MustCompile(`waits are measured, but GPU times are not known`)},
}

// NoticeFromWords translates a notice of a file that has no kinds.
func NoticeFromWords(text string) Notice {
	notice := Notice{Text: text}
	for _, known := range releasedNotices {
		if match := known.words.FindStringSubmatch(text); match != nil {
			if notice.Kind = known.kind; len(match) > 1 {
				notice.Length, _ = time.ParseDuration(match[1] + "s")
			}
			break
		}
	}
	return notice
}
