package run

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gpublame/attribution/event"
)

// Merger takes runs as if each were more ranks of one job: that fits the nodes of a
// cluster, and repeats of a run alike. The devices of the second get the suffix "@2",
// and so on, as do ranks that it has met before. The wall time is the mean.
//
// It keeps nothing of a run but sums, and few of those: past MostRows it pools the
// ranks, and if it gets there again it shortens rare stacks. Totals stay exact.
type Merger struct {
	MostRows int // by default, 250,000

	sum          sum
	runs, noCUDA int
	ranks        map[string]bool
	touched      []bool // by DeviceID-1
	pooled       bool
}

const firstRank = "r0"

// Add keeps no reference to the run. After an error the Merger is spent.
func (m *Merger) Add(r *Run) error {
	// A job may have ranks that only coordinate.
	if m.sum.UsedCUDA && !r.UsedCUDA {
		m.noCUDA++
		return nil
	}
	if m.runs == 0 || r.UsedCUDA && !m.sum.UsedCUDA {
		*m = Merger{MostRows: m.MostRows, sum: newSum(r, m.MostRows), noCUDA: m.runs, ranks: map[string]bool{}}
	}
	all := &m.sum.Totals
	// A period from before the first device cannot tell that the driver is simulated.
	mode := r.Mode
	mode.Simulated = mode.Simulated || all.Simulated
	all.Simulated = mode.Simulated
	if mode != all.Mode {
		return fmt.Errorf("it has %q and the runs before it have %q, so they cannot be merged", r.Words(), all.Words())
	}
	keepsRanks, firstDevice := m.claimRanks(r), event.DeviceID(len(all.Devices))
	m.addDevices(r.Devices)
	all.add(&r.Totals)
	all.SideBySide += r.Lanes()
	defer func() { m.runs++ }()
	return m.sum.addRows(r, func(group event.Group) event.Group {
		if !keepsRanks || strings.Contains(group.Rank, "@") {
			group.Rank = m.own(cmp.Or(group.Rank, firstRank))
		}
		return group
	}, func(key *Key) {
		if key.Device != 0 {
			key.Device += firstDevice
		}
		if !m.pooled && (m.sum.isFull() || r.PooledRanks > 0) {
			m.pooled = true
			m.sum.relabel(m.pool)
		}
		if m.pooled {
			m.pool(key)
		}
	})
}

// own returns a label that no other run has. The first run's stay as they are, but
// for those that an earlier merge gave a suffix.
func (m *Merger) own(label string) string {
	if m.runs == 0 && !strings.Contains(label, "@") {
		return label
	}
	return label + "@" + strconv.Itoa(m.runs+1)
}

// claimRanks reports whether a run's rank labels tell it from the runs before it.
func (m *Merger) claimRanks(r *Run) bool {
	ranks := r.Ranks()
	areNew := len(ranks) > 0
	for _, rank := range ranks {
		areNew, m.ranks[rank] = areNew && !m.ranks[rank], true
	}
	if len(ranks) == 0 && m.runs == 0 {
		m.ranks[firstRank] = true
	}
	m.sum.PooledRanks += max(len(ranks), r.PooledRanks, 1)
	return areNew || m.runs == 0
}

func (m *Merger) addDevices(devices []DeviceTime) {
	var busiest time.Duration
	for _, device := range devices {
		busiest = max(busiest, device.Busy)
	}
	for _, device := range devices {
		device.Label = m.own(device.Label)
		m.sum.Devices, m.touched = append(m.sum.Devices, device), append(m.touched, device.Busy <= busiest/Touched)
	}
}

// pool makes a key that of the same row in the other runs. A device that was only
// touched stays, so that its idleness can still be left out.
func (m *Merger) pool(key *Key) {
	if group := m.sum.Group(key.Group); group.Rank != "" {
		group.Rank = ""
		key.Group = m.sum.Threads(group)
	}
	if !event.Entry(m.touched, key.Device) {
		key.Device = 0
	}
}

// Run returns the merge, after which the Merger is spent.
func (m *Merger) Run() (*Run, error) {
	if m.runs == 0 {
		return nil, errors.New("there is no profile to merge")
	}
	merged := m.sum.finish()
	merged.Wall /= time.Duration(m.runs)
	merged.averageLoops()
	notice := fmt.Sprintf("%d runs were merged: the verdict and the savings are their mean; counts and time waited are sums.", m.runs)
	if m.pooled {
		notice += " There are too many to keep their rank labels."
	} else {
		merged.PooledRanks = 0
	}
	if m.sum.callers != nil {
		notice += " " + noticeShortened
	}
	merged.Notices.Note(event.Remark, notice)
	if m.noCUDA > 0 {
		merged.Notices.Note(event.Remark, fmt.Sprintf("No CUDA call was seen in %d of the files, which are left out.", m.noCUDA))
	}
	*m = Merger{}
	return merged, nil
}
