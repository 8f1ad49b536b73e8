package collect

import (
	"sync/atomic"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file is the collector's side of the source of GPU times that uses events. Package estimate does the rest.

// graphKernel stands for all the nodes of a graph, which events cannot tell apart.
const graphKernel = "CUDA graph"

func (t *thread) addMeasurement(record *shared.MeasurementRecord) bool {
	const longest = 1 << 60
	if !t.plausible(record.Start) || !t.plausible(record.Seen) || record.Issued < record.Start || record.Returned < record.Issued ||
		record.Seen < record.Returned || record.Begin < -longest || record.Begin > longest || record.Length > record.Seen-t.began+int64(chunkPeriod) {
		return false
	}
	if caller := t.threadOf(record.Tid); caller != nil {
		t.batch().Measurements = append(t.batch().Measurements, event.Measurement{
			CallStart: record.Start, Issued: record.Issued, Returned: record.Returned, Seen: record.Seen,
			Begin: record.Begin, Length: max(record.Length, -1), Clock: record.Clock, Process: t.process.id, Thread: caller.id,
		})
	}
	return true
}

func (p *process) coverEstimates() {
	if start := atomic.LoadInt64(&p.memory.Status.Estimates_start); start != 0 && !p.isEstimated {
		p.isEstimated = true
		p.cover(event.FullTiming, start)
	}
}

func (t *thread) describeEstimated(call *event.Call, record *shared.CallRecord) {
	if function := record.Site.Callee.Function; t.functions.roles[function] == shared.RoleSubmit && t.functions.all[function].Takes("CUgraphExec") {
		call.Kernel = t.kernelID(graphKernel)
	}
	if t.light && len(t.ids.sites) < lastingSites {
		call.Stack = t.siteOfEstimated(record)
	} else {
		call.Stack = t.siteOfCall(record.Site)
	}
}

// launchSites gives a launch that has no stack that of the latest launch like it.
type launchSites struct {
	shapes [3]uint32 // the thread's latest, last first
	known  map[[3]uint32]*knownStack
}

func (t *thread) siteOfEstimated(record *shared.CallRecord) event.StackID {
	const most = 1 << 16
	l := &t.launchSites
	if l.known == nil || len(l.known) > most {
		l.known = map[[3]uint32]*knownStack{}
	}
	l.shapes = [3]uint32{uint32(record.Operands.Other) | 1, l.shapes[0], l.shapes[1]}
	keys := [...][3]uint32{l.shapes, {l.shapes[0], l.shapes[1]}, {l.shapes[0]}}
	if record.Site.Stack != 0 {
		id := t.callSite(record.Site)
		latest := *t.knownStack(record.Site.Stack)
		for _, key := range keys {
			if known := l.known[key]; known == nil || known.id != id {
				l.known[key] = new(latest)
			}
		}
		return id
	}
	for _, key := range keys {
		if known := l.known[key]; known != nil && known.site.callee == record.Site.Callee {
			if ranges := innermost(t.pushed); known.site.ranges != ranges {
				known.site.ranges = ranges
				known.id = t.siteID(known.site)
			}
			return known.id
		}
	}
	return t.callSite(record.Site)
}
