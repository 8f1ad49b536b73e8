package view

import (
	"encoding/binary"
	"net/url"
	"slices"

	"github.com/google/pprof/profile"
)

// usesLabels is false for a page that would be the same without them.
func usesLabels(path string, query url.Values) bool {
	return path == "/graph" || path == "/download" || slices.ContainsFunc([]string{"tf", "ti", "ts", "th"}, query.Has)
}

// dropLabels leaves one sample for each stack. With many threads and streams, that is a small part of them.
// It changes no sample, since other profiles share them.
func dropLabels(p *profile.Profile) {
	var merged []*profile.Sample
	var key []byte
	byStack := map[string]*profile.Sample{}
	for _, s := range p.Sample {
		key = key[:0]
		for _, location := range s.Location {
			key = binary.AppendUvarint(key, location.ID)
		}
		sum := byStack[string(key)]
		if sum == nil {
			sum = &profile.Sample{Location: s.Location, Value: make([]int64, len(s.Value))}
			byStack[string(key)], merged = sum, append(merged, sum)
		}
		for i, value := range s.Value {
			sum.Value[i] += value
		}
	}
	p.Sample = merged
}
