// Package collective follows blame from rank to rank. Each rank keeps a bounded log of its
// collectives, and of what it did before each. Match finds the same collective in the logs
// of several ranks, with no common clock, and Blame divides its time into transfer and
// waiting, and says what the rank that came last had been doing. docs/reference/ranks.md has the rules.
package collective

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/fnv"

	"gpublame/attribution/event"
)

// Log is the collectives of one process on one GPU. Profiles hold it as JSON. Times are in
// nanoseconds, on the process's own clock.
type Log struct {
	Rank   string `json:"rank,omitempty"`
	Device string `json:"device,omitempty"` // its label
	Epoch  int64  `json:"epoch,omitempty"`  // the Unix time at which that clock read 0

	Activities []Activity `json:"activities"`
	Known      Excerpt    `json:"known,omitzero"` // of the kernels that are known to be collectives
	// The same with all kernels that are not known to compute, which may yet turn out to be collectives.
	Suspects Excerpt `json:"suspects,omitzero"`

	Stuck *Stuck   `json:"stuck,omitempty"`
	Last  StackKey `json:"last,omitempty"` // where its first thread was last seen
}

// Activity is a kernel at one site, or host code that left the GPU idle.
type Activity struct {
	Kernel string   `json:"kernel,omitempty"`
	Stack  StackKey `json:"stack,omitempty"` // 0 for host code in which no sample fell
	Kind   Kind     `json:"kind,omitempty"`
	Time   int64    `json:"time,omitempty"` // of a kernel that is logged: in the whole run
}

// Stuck is a collective that was launched, and never seen to end.
type Stuck struct {
	Kernel string `json:"kernel"`
	Since  int64  `json:"since"`
}

// Excerpt is some runs of consecutive entries, by their starts.
type Excerpt struct {
	Entries []Entry
	shares  []Share
}

// Entry is one run of a kernel.
type Entry struct {
	Start, End int64
	Alone      int64  // how long no other kind of work ran beside it; entries that overlap share that
	Number     uint32 // how many of its name came before it
	leadEnd    uint32 // in shares
	Activity   uint16
	AfterHole  bool // the entry before it is not in the excerpt
	OneOff     bool // it is not in the part of the run that repeats
}

// Length is how long the kernel ran.
func (e *Entry) Length() int64 { return e.End - e.Start }

// Share is time spent in an activity.
type Share struct {
	Time     int64
	Activity uint16
}

// Lead is what the rank did from the start of the entry before to that of this one.
func (x *Excerpt) Lead(entry int) []Share {
	var from uint32
	if entry > 0 {
		from = x.Entries[entry-1].leadEnd
	}
	return x.shares[from:x.Entries[entry].leadEnd]
}

// Add appends an entry.
func (x *Excerpt) Add(e Entry, lead []Share) {
	x.shares = append(x.shares, lead...)
	e.leadEnd = uint32(len(x.shares))
	x.Entries = append(x.Entries, e)
}

// IsZero lets JSON leave an empty excerpt out.
func (x Excerpt) IsZero() bool { return len(x.Entries) == 0 }

const afterHoleBit, oneOffBit, flagBits = 1, 2, 2

// MarshalJSON packs the numbers, which take a third of the room that way, and are read far faster.
func (x Excerpt) MarshalJSON() ([]byte, error) {
	var packed []byte
	put := func(numbers ...int64) {
		for _, n := range numbers {
			packed = binary.AppendVarint(packed, n)
		}
	}
	var start int64
	for i, e := range x.Entries {
		lead := x.Lead(i)
		flags := int64(len(lead)) << flagBits
		if e.AfterHole {
			flags |= afterHoleBit
		}
		if e.OneOff {
			flags |= oneOffBit
		}
		put(e.Start-start, e.Length(), e.Length()-e.Alone, int64(e.Number), int64(e.Activity), flags)
		for _, share := range lead {
			put(share.Time, int64(share.Activity))
		}
		start = e.Start
	}
	return json.Marshal(packed)
}

// No entry is longer, so that sums of them cannot overflow. It is over three days.
const longest = 1 << 48

var errDamaged = errors.New("its log of collectives is damaged")

// UnmarshalJSON checks all but the activities, which are the log's.
func (x *Excerpt) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	isSound := true
	take := func(most int64) int64 {
		n, size := binary.Varint(packed)
		if size <= 0 || n < 0 || n > most {
			isSound, packed = false, nil
			return 0
		}
		packed = packed[size:]
		return n
	}
	*x = Excerpt{}
	var start int64
	var lead []Share
	for len(packed) > 0 && len(x.Entries) < 4*mostItems {
		start += take(1<<62 - start)
		length := take(longest)
		e := Entry{Start: start, End: start + length, Alone: length - take(length), Number: uint32(take(1<<32 - 1)), Activity: uint16(take(mostActivities))}
		flags := take((2*mostShares + 1) << flagBits)
		e.AfterHole, e.OneOff, lead = flags&afterHoleBit != 0, flags&oneOffBit != 0, lead[:0]
		for range flags >> flagBits {
			lead = append(lead, Share{take(longest), uint16(take(mostActivities))})
		}
		x.Add(e, lead)
	}
	if !isSound || len(packed) > 0 {
		return errDamaged
	}
	return nil
}

// UnmarshalJSON refuses a log that its readers could not rely on.
func (l *Log) UnmarshalJSON(data []byte) error {
	type plain Log
	if err := json.Unmarshal(data, (*plain)(l)); err != nil {
		return err
	}
	highest := -1
	for _, x := range []*Excerpt{&l.Known, &l.Suspects} {
		for i := range x.Entries {
			highest = max(highest, int(x.Entries[i].Activity))
		}
		for _, share := range x.shares {
			highest = max(highest, int(share.Activity))
		}
	}
	if highest >= len(l.Activities) {
		return errDamaged
	}
	return nil
}

// StackKey stands for a stack in any catalog, since a profile does not keep identifiers.
type StackKey uint64

// Keys gives the keys of a catalog's stacks. The catalog may grow.
type Keys struct {
	Catalog    *event.Catalog
	byLocation []uint64
}

// Of goes by the functions and lines. It is 0 for no stack.
func (k *Keys) Of(id event.StackID) StackKey {
	if id == 0 {
		return 0
	}
	k.byLocation = append(k.byLocation, make([]uint64, len(k.Catalog.Locations)-len(k.byLocation))...)
	var key uint64
	for _, location := range event.Entry(k.Catalog.Stacks, id).Locations {
		if k.byLocation[location-1] == 0 {
			line, hash := &k.Catalog.Locations[location-1].Lines[0], fnv.New64a()
			_, _ = hash.Write(binary.AppendVarint([]byte(event.Printable(cmp.Or(line.Function, line.SystemName, "?"))), line.Line))
			k.byLocation[location-1] = hash.Sum64()
		}
		key = (key>>29 ^ key ^ k.byLocation[location-1]) * 0x9e3779b97f4a7c15
	}
	// JSON's readers hold 53 bits.
	return StackKey(key>>11 | 1)
}
