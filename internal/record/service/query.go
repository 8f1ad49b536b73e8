package service

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

const (
	usualSeconds = 30 // as in net/http/pprof
	leastSeconds = 0.1
	mostSeconds  = 24 * 60 * 60
)

// query is what a client asks for.
type query struct {
	length        time.Duration
	types, labels []string // nil for all
}

func parseQuery(text string) (q query, err error) {
	values, err := url.ParseQuery(text)
	if err != nil {
		return q, err
	}
	seconds := float64(usualSeconds)
	if given := values.Get("seconds"); given != "" {
		if seconds, err = strconv.ParseFloat(given, 64); err != nil || !(seconds >= leastSeconds && seconds <= mostSeconds) {
			return q, fmt.Errorf("seconds is %.40q, and must be a number from %v to %v", given, leastSeconds, mostSeconds)
		}
	}
	q.length = time.Duration(seconds * float64(time.Second))
	if q.types, err = chosen(values, "types", pprofout.TypeNames()); err != nil {
		return q, err
	}
	q.labels, err = chosen(values, "labels", pprofout.LabelNames())
	return q, err
}

// chosen returns nil if the parameter is absent.
func chosen(values url.Values, parameter string, known []string) ([]string, error) {
	if !values.Has(parameter) {
		return nil, nil
	}
	names := append([]string{}, strings.FieldsFunc(strings.Join(values[parameter], ","), func(r rune) bool { return r == ',' || r == ' ' })...)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has %.40q, which is not one of %s", parameter, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

// narrow keeps the types and labels that were asked for. A store pays for each.
func (q query) narrow(p *profile.Profile) (*profile.Profile, error) {
	if len(q.types) == 0 && q.labels == nil {
		return p, nil
	}
	isUnwanted := func(t *profile.ValueType) bool { return len(q.types) > 0 && !slices.Contains(q.types, t.Type) }
	narrowed := pprofout.WithSamples(p, func(sample *profile.Sample) bool {
		values := sample.Value[:0]
		for i, t := range p.SampleType {
			if !isUnwanted(t) {
				values = append(values, sample.Value[i])
			}
		}
		sample.Value = values
		if q.labels != nil {
			sample.Label = maps.Clone(sample.Label)
			maps.DeleteFunc(sample.Label, func(key string, _ []string) bool { return !slices.Contains(q.labels, key) })
		}
		return true
	})
	if narrowed.SampleType = slices.DeleteFunc(narrowed.SampleType, isUnwanted); len(narrowed.SampleType) == 0 {
		return nil, fmt.Errorf("this run has no GPU times, and so none of the types %s", strings.Join(q.types, ", "))
	}
	narrowed.DefaultSampleType = narrowed.SampleType[len(narrowed.SampleType)-1].Type
	narrowed.Comments = append(narrowed.Comments, pprofout.CommentNarrowed)
	// A merge adds up the samples that have become alike, and drops those that are empty.
	return profile.Merge([]*profile.Profile{narrowed})
}
