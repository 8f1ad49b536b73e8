package collect

import (
	"math"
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
	context := uint32(call.Other >> 32)
	call.Other &= math.MaxUint32
	if context == 0 || !t.shareStack(call, record, context) {
		call.Stack = t.siteOfCall(record.Site)
	}
	// After that, which may begin another chunk.
	if function := record.Site.Callee.Function; t.functions.roles[function] == shared.RoleSubmit && t.functions.all[function].Takes("CUgraphExec") {
		call.Kernel = t.kernelID(graphKernel)
	}
}

// launchSites has the latest stack in each context (see light_stacks.c), and as a guess that of each kernel.
type launchSites struct {
	byContext map[uint32]knownStack
	byKernel  map[uint64]knownStack
}

// shareStack remembers a launch's stack, or gives one that has none that of its like.
func (t *thread) shareStack(call *event.Call, record *shared.CallRecord, context uint32) bool {
	const most = 1 << 17
	l := &t.launchSites
	if l.byContext == nil || len(l.byContext) > most {
		*l = launchSites{map[uint32]knownStack{}, map[uint64]knownStack{}}
	}
	if record.Site.Stack != 0 {
		call.Stack = t.siteOfCall(record.Site)
		latest := knownStack{id: call.Stack}
		latest.site, _ = t.site(record.Site)
		l.byContext[context], l.byKernel[call.Handle] = latest, latest
		return true
	}
	known, found := l.byContext[context]
	if !found {
		if known, found = l.byKernel[call.Handle]; !found {
			return false
		}
		call.Flags |= event.GuessedStack
	}
	call.Stack = known.id
	if known.id&passingSite != 0 || known.site.ranges != innermost(t.pushed) {
		known.site.ranges = innermost(t.pushed)
		call.Stack = t.boundedSiteID(known.site)
	}
	return true
}
