package pprofout

import "strings"

// Damage is what a loss takes from a profile, from the least to the worst.
type Damage uint8

// The kinds of damage.
const (
	DetailLost   Damage = iota // every total is right, but stacks or samples are poorer
	GPUTimesLost               // calls are all there, but busy and idle time may be wrong
	CallsLost                  // any figure may be too low
)

// Damage goes by the loss's words, which is all that a profile keeps. Words that
// it does not know count as the worst.
func (l Loss) Damage() Damage {
	switch {
	case strings.HasPrefix(l.What, "stacks "), strings.HasPrefix(l.What, "threads not sampled "):
		return DetailLost
	case strings.HasPrefix(l.What, "GPU records "), strings.HasPrefix(l.What, "launches have no GPU times"):
		return GPUTimesLost
	}
	return CallsLost
}

// singulars pairs the opening of each What with its form for a count of 1.
var singulars = [][2]string{
	{"launches have", "launch has"},
	{"GPU records matched no launch, and are", "GPU record matched no launch, and is"},
	{"GPU records", "GPU record"},
	{"stacks lack their outer frames, and are", "stack lacks its outer frames, and is"},
	{"stacks", "stack"},
	{"processes were", "process was"},
	{"processes wrote over gpublame's memory in them, and were", "process wrote over gpublame's memory in it, and was"},
	{"programs", "program"},
	{"records", "record"},
	{"threads not sampled while running because they block", "thread not sampled while running because it blocks"},
	{"threads", "thread"},
	{"damaged records passed over; the program may have overwritten them", "damaged record passed over; the program may have overwritten it"},
}

// Words is What, made to agree with the count.
func (l Loss) Words() string {
	for _, forms := range singulars {
		if rest, found := strings.CutPrefix(l.What, forms[0]); found && l.Count == 1 {
			return forms[1] + rest
		}
	}
	return l.What
}

// LossOfOuterFrames is the What of the loss that counts distinct truncated stacks.
const LossOfOuterFrames = "stacks lack their outer frames, and are under " + frameTruncated

// NoticeTruncated is the notice of a profile that lacks the end of its run.
const NoticeTruncated = "The recording is truncated: this profile covers the run up to the break."
