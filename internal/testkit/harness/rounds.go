package harness

import (
	"fmt"
	"slices"

	"github.com/google/pprof/profile"
)

// A machine that stalls a program spoils a few of its rounds, and any total. It leaves the typical round as it is.

// Rounds is how many InRounds asks for.
const Rounds = 15

// InRounds makes a program that uses FOR_ROUNDS label each of its rounds.
func (c *Command) InRounds() *Command { return c.With(fmt.Sprint("NAMED_ROUNDS=", Rounds)) }

// Typical returns the mean of the middle third of what a function gives for the profile of each round.
func (p *Profile) Typical(measure func(round *Profile) float64) float64 {
	var values []float64
	for i := range Rounds {
		name := string(rune('a' + i))
		round := &profile.Profile{SampleType: p.SampleType}
		for _, sample := range p.Sample {
			if sample.HasLabel("range", name) {
				round.Sample = append(round.Sample, sample)
			}
		}
		values = append(values, measure(&Profile{Profile: round}))
	}
	slices.Sort(values)
	var sum float64
	middle := values[Rounds/3 : Rounds-Rounds/3]
	for _, value := range middle {
		sum += value
	}
	return sum / float64(len(middle))
}

// TypicalMs is Ms for the typical round.
func (p *Profile) TypicalMs(sampleType, words string) float64 {
	return p.Typical(func(round *Profile) float64 { return round.Ms(sampleType, words) })
}
