package pprofout

import (
	"fmt"
	"strings"
	"time"
)

// A profile keeps only the words of a notice, so these are written and read in one place.
const (
	faultEnd   = "; the GPU work that was unfinished then may be [unknown]."
	hangMiddle = "had not returned after "
)

// FaultWords follow the name of a call that reported a GPU fault.
func FaultWords(fault string, code int32) string {
	return fmt.Sprintf("reported %s (error %d)%s", fault, code, faultEnd)
}

// HangWords follow the name of a call that was in progress at the end.
func HangWords(length time.Duration) string {
	return fmt.Sprintf("%s%.1f s, when its recording ended; the profile has its stack under wait.", hangMiddle, length.Seconds())
}

// IsFault reports whether a notice has FaultWords.
func IsFault(notice string) bool { return strings.HasSuffix(notice, faultEnd) }

// HangOf returns the length in a notice's HangWords, or 0.
func HangOf(notice string) time.Duration {
	_, rest, _ := strings.Cut(notice, hangMiddle)
	seconds, _, _ := strings.Cut(rest, " ")
	length, _ := time.ParseDuration(seconds + "s")
	return length
}
