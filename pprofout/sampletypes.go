package pprofout

import (
	"slices"

	"gpublame/attribution"
	"gpublame/internal/run"
)

// The names of the sample types.
const (
	TypeLaunches  = "launches"
	TypeSyncs     = "syncs"
	TypeGaps      = "gaps"
	TypeCopied    = "copied"
	TypeHostTime  = "host_time"
	TypeGPUTime   = "gpu_time"
	TypeGPUIdle   = "gpu_idle"
	TypeGain      = "gain"
	TypeWaitCause = "wait_cause"
	TypeWait      = "wait"
)

const nanoseconds = "nanoseconds"

// SampleType is one of the values of a row.
type SampleType struct {
	Name, Unit    string
	needsGPUTimes bool
	Value         func(*attribution.Values) *int64
}

// sampleTypes puts wait last, for viewers that ignore the default type. What
// was not measured is left out, so that nobody reads it as zero.
func sampleTypes(gpuTimesMissing bool) []SampleType {
	type values = *attribution.Values
	return slices.DeleteFunc([]SampleType{
		{TypeLaunches, "count", false, func(v values) *int64 { return &v.Launches }},
		{TypeSyncs, "count", false, func(v values) *int64 { return &v.Syncs }},
		{TypeGaps, "count", true, func(v values) *int64 { return &v.Gaps }},
		{TypeCopied, "bytes", true, func(v values) *int64 { return &v.Copied }},
		{TypeHostTime, nanoseconds, false, func(v values) *int64 { return &v.HostTime }},
		{TypeGPUTime, nanoseconds, true, func(v values) *int64 { return &v.GPUTime }},
		{TypeGPUIdle, nanoseconds, true, func(v values) *int64 { return &v.GPUIdle }},
		{TypeGain, nanoseconds, true, func(v values) *int64 { return &v.Gain }},
		{TypeWaitCause, nanoseconds, false, func(v values) *int64 { return &v.WaitCause }},
		{TypeWait, nanoseconds, false, func(v values) *int64 { return &v.Wait }},
	}, func(t SampleType) bool { return t.needsGPUTimes && gpuTimesMissing })
}

// SampleTypeOf finds a sample type by its name, unless a run lacks it.
func SampleTypeOf(r *run.Run, name string) (SampleType, bool) {
	for _, t := range sampleTypes(r.LacksGPUValues) {
		if t.Name == name {
			return t, true
		}
	}
	return SampleType{}, false
}

// TypeNames returns the names of all sample types.
func TypeNames() (names []string) {
	for _, t := range sampleTypes(false) {
		names = append(names, t.Name)
	}
	return names
}
