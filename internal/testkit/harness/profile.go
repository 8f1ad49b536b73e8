package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"gpublame/internal/run"
	"gpublame/pprofout"
)

// Profile is a valid profile, with what its comments say.
type Profile struct {
	*profile.Profile
	Totals run.Totals
}

// ReadProfile reads a profile, and fails the test unless it is valid and its
// wait and wait_cause have the same total.
func ReadProfile(t testing.TB, path string) *Profile {
	t.Helper()
	parsed, err := profile.ParseData(ReadFile(t, path))
	if err == nil {
		err = parsed.CheckValid()
	}
	p := &Profile{Profile: parsed}
	if err == nil {
		p.Totals, err = pprofout.ReadTotals(parsed)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	if wait, cause := p.Sum("wait", ""), p.Sum("wait_cause", ""); wait != cause {
		t.Errorf("%s: wait adds up to %d ns, and wait_cause to %d", path, wait, cause)
	}
	return p
}

func (p *Profile) index(sampleType string) int {
	return pprofout.Column(p.Profile, sampleType)
}

// Has reports whether the profile has a sample type.
func (p *Profile) Has(sampleType string) bool { return p.index(sampleType) >= 0 }

// Samples returns those that have a value of a type and match all the words. A word
// is a label, as key=value, or a whole word of some frame: `driver` for "[driver]".
func (p *Profile) Samples(sampleType, words string) []*profile.Sample {
	index := p.index(sampleType)
	samples := slices.DeleteFunc(slices.Clone(p.Sample), func(s *profile.Sample) bool { return index < 0 || s.Value[index] == 0 })
	for word := range strings.FieldsSeq(words) {
		matches := matcher(word)
		samples = slices.DeleteFunc(samples, func(s *profile.Sample) bool { return !matches(s) })
	}
	return samples
}

func matcher(word string) func(*profile.Sample) bool {
	if key, value, isLabel := strings.Cut(word, "="); isLabel {
		return func(s *profile.Sample) bool { return s.HasLabel(key, value) }
	}
	pattern := regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`)
	return func(s *profile.Sample) bool { return slices.ContainsFunc(Frames(s), pattern.MatchString) }
}

// Value returns what one of Samples holds.
func (p *Profile) Value(sample *profile.Sample, sampleType string) int64 {
	return sample.Value[p.index(sampleType)]
}

// Sum adds up the values of Samples.
func (p *Profile) Sum(sampleType, words string) int64 {
	var sum int64
	for _, sample := range p.Samples(sampleType, words) {
		sum += p.Value(sample, sampleType)
	}
	return sum
}

// Ms is Sum in millions: milliseconds, for a time.
func (p *Profile) Ms(sampleType, words string) float64 {
	return float64(p.Sum(sampleType, words)) / 1e6
}

// Frames returns the function names of a sample, from the root to the leaf.
func Frames(sample *profile.Sample) []string {
	var names []string
	for _, location := range sample.Location {
		for _, line := range location.Line {
			names = append(names, line.Function.Name)
		}
	}
	slices.Reverse(names)
	return names
}

// Dump lists the largest of Samples, one a line, for the message of a failed test.
func (p *Profile) Dump(sampleType, words string) string {
	const most = 12
	index, samples := p.index(sampleType), p.Samples(sampleType, words)
	slices.SortStableFunc(samples, func(a, b *profile.Sample) int { return int(b.Value[index] - a.Value[index]) })
	var text strings.Builder
	for _, sample := range samples[:min(len(samples), most)] {
		fmt.Fprintf(&text, "%12d  %.600s  %v\n", sample.Value[index], strings.Join(Frames(sample), " > "), sample.Label)
	}
	return text.String()
}
