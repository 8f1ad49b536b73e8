package loops

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// Histogram is the times of any number of steps, in rising buckets that are under 2% wide.
type Histogram []Bucket

// Bucket is a count of steps, and the sum of their times.
type Bucket [2]int64

func (b Bucket) mean() int64 { return b[1] / max(b[0], 1) }

func (b *Bucket) add(more Bucket) { b[0], b[1] = b[0]+more[0], b[1]+more[1] }

const bucketBits = 6

func bucketOf(time int64) int {
	shift := max(0, bits.Len64(uint64(time))-bucketBits-1)
	return shift<<bucketBits + int(time>>shift)
}

// Count is the number of steps.
func (h Histogram) Count() (count int64) {
	for _, b := range h {
		count += b[0]
	}
	return count
}

// CountAbove is about how many steps took longer than a time.
func (h Histogram) CountAbove(time int64) int64 {
	above, _ := slices.BinarySearchFunc(h, time+1, func(b Bucket, time int64) int { return cmp.Compare(b.mean(), time) })
	return h[above:].Count()
}

// Quantile returns the time that a share of the steps do not exceed.
func (h Histogram) Quantile(share float64) int64 {
	left := int64(math.Ceil(share * float64(h.Count())))
	for _, b := range h {
		left -= b[0]
		if left <= 0 {
			return b.mean()
		}
	}
	return 0
}

// With returns the histogram of the steps of both.
func (h Histogram) With(more Histogram) Histogram {
	var sum counter
	for _, b := range slices.Concat(h, more) {
		sum.add(b.mean(), b)
	}
	return sum.histogram()
}

// counter is a histogram that is quick to add to. It has the buckets of each power of two in use.
type counter []*[1 << bucketBits]Bucket

func (c *counter) add(time int64, steps Bucket) {
	i := bucketOf(max(time, 0))
	octave := i >> bucketBits
	if octave >= len(*c) {
		*c = append(*c, make(counter, octave+1-len(*c))...)
	}
	if (*c)[octave] == nil {
		(*c)[octave] = new([1 << bucketBits]Bucket)
	}
	(*c)[octave][i%(1<<bucketBits)].add(steps)
}

func (c counter) histogram() (h Histogram) {
	for _, octave := range c {
		for i := 0; octave != nil && i < len(octave); i++ {
			if octave[i][0] > 0 {
				h = append(h, octave[i])
			}
		}
	}
	return h
}
