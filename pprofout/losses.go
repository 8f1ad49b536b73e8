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

// LossOfOuterFrames is the What of the loss that counts distinct truncated stacks.
const LossOfOuterFrames = "stacks lack their outer frames, and are under " + frameTruncated

// NoticeTruncated is the notice of a profile that lacks the end of its run.
const NoticeTruncated = "The recording is truncated: this profile covers the run up to the break."
