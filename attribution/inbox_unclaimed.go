package attribution

import (
	"iter"
	"math/bits"
	"slices"

	"gpublame/attribution/event"
)

// unclaimed holds GPU records until a call takes them by their correlation id.
// Records are claimed in about the order that they came, and ids rise, so pages
// in the order of arrival and a hash that keeps neighbours together are both read
// from end to end. They hold no pointer for the garbage collector to follow.
type unclaimed struct {
	pages   []*page
	free    []recordIndex // the first of each empty page
	next    recordIndex   // in the page that is being filled, unless it is a page's first
	buckets []recordIndex // a power of two, and several for each record, since ids leave gaps
	count   int
}

// recordIndex numbers the records of all pages. 0 is none, so the first page is nil.
type recordIndex uint32

const pageSize = 64

type page struct {
	used     uint64 // a bit for each record
	earliest int64  // no deadline in the page is before this
	// The Start of a record with no times is its deadline.
	records [pageSize]event.Work
	chained [pageSize]recordIndex // the next in the same bucket
}

func (u *unclaimed) bucket(process event.ProcessID, correlation uint32) *recordIndex {
	mask := uint32(len(u.buckets) - 1)
	return &u.buckets[((correlation^correlation>>bits.Len32(mask))+uint32(process)*0x9e3779b1)&mask]
}

// add files a record whose call started before a deadline.
func (u *unclaimed) add(record *event.Work, deadline int64) {
	if u.count++; 4*u.count > len(u.buckets) {
		u.grow()
	}
	if u.next%pageSize == 0 {
		u.turnPage()
	}
	p, i := u.pages[u.next/pageSize], u.next%pageSize
	p.records[i] = *record
	p.records[i].Start, p.used, p.earliest = deadline, p.used|1<<i, min(p.earliest, deadline)
	u.chain(u.next)
	u.next++
}

func (u *unclaimed) chain(at recordIndex) {
	p, i := u.pages[at/pageSize], at%pageSize
	bucket := u.bucket(p.records[i].Process, p.records[i].Correlation)
	p.chained[i], *bucket = *bucket, at
}

func (u *unclaimed) turnPage() {
	if last := len(u.free) - 1; last >= 0 {
		u.next, u.free = u.free[last], u.free[:last]
	} else {
		u.next, u.pages = recordIndex(len(u.pages)*pageSize), append(u.pages, new(page))
	}
	u.pages[u.next/pageSize].earliest = forever
}

func (u *unclaimed) grow() {
	if u.pages == nil {
		u.pages = []*page{nil}
	}
	u.buckets = make([]recordIndex, max(1024, 2*len(u.buckets)))
	for n, p := range u.pages[1:] {
		for used := p.used; used != 0; used &= used - 1 {
			u.chain(recordIndex((n+1)*pageSize + bits.TrailingZeros64(used)))
		}
	}
}

// take appends the records of a correlation id to a list, and forgets them.
func (u *unclaimed) take(process event.ProcessID, correlation uint32, list []event.Work) []event.Work {
	if u.count == 0 {
		return list
	}
	had := len(list)
	for link := u.bucket(process, correlation); *link != 0; {
		at := *link
		p, i := u.pages[at/pageSize], at%pageSize
		record := &p.records[i]
		if record.Correlation != correlation || record.Process != process {
			link = &p.chained[i]
			continue
		}
		if !record.IsTimed() {
			record.Start = 0
		}
		list, *link = append(list, *record), p.chained[i]
		if p.used &^= 1 << i; p.used == 0 {
			u.release(at - i)
		}
	}
	u.count -= len(list) - had
	slices.Reverse(list[had:])
	return list
}

func (u *unclaimed) release(first recordIndex) {
	if u.free = append(u.free, first); u.next-first < pageSize {
		u.next = 0
	}
}

// overdue yields the records with a deadline before a time.
func (u *unclaimed) overdue(until int64) iter.Seq[*event.Work] {
	return func(yield func(*event.Work) bool) {
		for _, p := range u.pages {
			if p == nil || p.used == 0 || p.earliest >= until {
				continue
			}
			earliest := int64(forever)
			for i := range p.records {
				record := &p.records[i]
				if p.used&(1<<i) != 0 && record.Start < until && !yield(record) {
					return
				}
				if p.used&(1<<i) != 0 {
					earliest = min(earliest, record.Start)
				}
			}
			p.earliest = earliest
		}
	}
}

func (u *unclaimed) hasOverdue(until int64) bool {
	for range u.overdue(until) {
		return true
	}
	return false
}
