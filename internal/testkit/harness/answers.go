package harness

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

// Answer is what Profile.Ms must give for a sample type and some words.
type Answer struct {
	SampleType, Words string
	Want, Tolerance   float64
}

// ReadAnswers returns the answers of a table, by scene. Its columns, which tabs
// separate, are the scene and then the fields of Answer; '#' starts a comment line.
func ReadAnswers(t testing.TB, path string) map[string][]Answer {
	t.Helper()
	answers := map[string][]Answer{}
	for line := range strings.Lines(string(ReadFile(t, path))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(row) != 5 {
			t.Fatalf("%s: the row %q has %d columns, want 5", path, line, len(row))
		}
		want, badWant := strconv.ParseFloat(row[3], 64)
		tolerance, badTolerance := strconv.ParseFloat(row[4], 64)
		if err := errors.Join(badWant, badTolerance); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		answers[row[0]] = append(answers[row[0]], Answer{row[1], row[2], want, tolerance})
	}
	return answers
}

// Check returns an error that names each answer that the profile misses, or nil.
func (p *Profile) Check(answers ...Answer) error {
	return CheckBy(func(answer Answer) float64 { return p.Ms(answer.SampleType, answer.Words) }, answers...)
}

// CheckBy is Check with another measure than Profile.Ms.
func CheckBy(measure func(Answer) float64, answers ...Answer) error {
	var misses []error
	for _, answer := range answers {
		if got := measure(answer); math.Abs(got-answer.Want) > answer.Tolerance {
			misses = append(misses, fmt.Errorf("%s under [%s] is %.1f, want %g ± %g", answer.SampleType, answer.Words, got, answer.Want, answer.Tolerance))
		}
	}
	return errors.Join(misses...)
}
