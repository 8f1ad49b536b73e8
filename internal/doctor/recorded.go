package doctor

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/internal/capture/collect"
	"gpublame/internal/run"
	"gpublame/pprofout"
)

// recorded is a run that ended well.
type recorded struct {
	printed printed
	profile *profile.Profile
	totals  run.Totals
}

// record takes the profile through a pipe, since no folder need be writable.
func (e *examination) record(words ...string) (*recorded, error) {
	var env []string
	if e.simulated {
		env = e.programs.simulation.EnvAlone()
	} else if collect.CheckCUPTISetting() != nil {
		env = []string{"GPUBLAME_CUPTI=none"}
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	var file []byte
	var reading errgroup.Group
	reading.Go(func() (err error) {
		file, err = io.ReadAll(reader)
		return err
	})
	var r recorded
	r.printed, err = execute(env, writer, append([]string{e.Gpublame, "record", "-o", "/dev/fd/3", "--"}, words...)...)
	// A program that hangs in the driver keeps its copy of the pipe open.
	_, _ = writer.Close(), reader.SetReadDeadline(time.Now().Add(time.Second))
	if readErr := reading.Wait(); err == nil && !errors.Is(readErr, os.ErrDeadlineExceeded) {
		err = readErr
	}
	if err == nil {
		r.profile, err = profile.ParseData(file)
	}
	if err == nil {
		r.totals, err = pprofout.ReadTotals(r.profile)
	}
	if err != nil {
		return nil, err
	}
	return &r, nil
}

// ms adds up the samples of a type whose stacks hold all these functions.
func (r *recorded) ms(sampleType string, functions ...string) float64 {
	index, err := r.profile.SampleIndexByName(sampleType)
	if err != nil {
		return 0
	}
	var sum int64
	for _, sample := range r.profile.Sample {
		if !slices.ContainsFunc(functions, func(function string) bool { return !passesThrough(sample, function) }) {
			sum += sample.Value[index]
		}
	}
	return float64(sum) / 1e6
}

func passesThrough(sample *profile.Sample, function string) bool {
	return slices.ContainsFunc(sample.Location, func(location *profile.Location) bool {
		return slices.ContainsFunc(location.Line, func(line profile.Line) bool { return line.Function.Name == function })
	})
}

// took returns how long the program itself found a function to take.
func (r *recorded) took(function string) float64 {
	ms, _ := strconv.ParseFloat(r.printed[function], 64)
	return ms
}

// agrees compares a sum with what it must be, to within a share of that.
func (r *recorded) agrees(want, share float64, sampleType string, functions ...string) error {
	if got := r.ms(sampleType, functions...); math.Abs(got-want) > share*want || got == 0 {
		return fmt.Errorf("%s under %s is %.1f ms, and should be %.1f ms.", sampleType, strings.Join(functions, " > "), got, want) //nolint:staticcheck // several are joined
	}
	return nil
}
