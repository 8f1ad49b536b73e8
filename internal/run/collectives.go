package run

import (
	"cmp"
	"slices"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
)

// Member returns one of the run's logs, with the GPU that it may share with other ranks.
func (t *Totals) Member(log *collective.Log) collective.Member {
	m := collective.Member{Log: log}
	if i := slices.IndexFunc(t.Devices, func(d DeviceTime) bool { return d.Label == log.Device }); i >= 0 && !t.Simulated {
		m.GPU = t.Devices[i].UUID
	}
	// Without a UUID, only the ranks of one run are known to share a GPU.
	sharers := 0
	for i := range t.Collectives {
		if t.Collectives[i].Device == log.Device {
			sharers++
		}
	}
	m.SharesGPU = sharers > 1
	return m
}

// namedLogs gives logs the labels that their rows have.
func namedLogs(logs []collective.Log, facts event.Run) []collective.Log {
	logs = slices.Clone(logs)
	for i := range logs {
		log := &logs[i]
		log.Rank, log.Device, log.Epoch = labelText('r', log.Rank), labelText('g', log.Device), facts.StartUnixNs-facts.Start
	}
	return logs
}

// fitLogs makes the logs stand for the time that the rows cover. A period's log has the times of its kernels
// since the run began, and a sum of periods keeps only the last one's log.
func (r *Run) fitLogs() {
	type key struct{ rank, device, kernel string }
	logged, ran := map[key]float64{}, map[key]float64{}
	for _, log := range r.Collectives {
		for _, a := range log.Activities {
			logged[key{log.Rank, log.Device, a.Kernel}] += float64(a.Time)
		}
	}
	if len(logged) == 0 {
		return
	}
	kinds := collective.NewKinds(&r.Catalog, nil)
	for i := range r.Rows {
		if row := &r.Rows[i]; row.GPUTime > 0 && kinds.Of(row.Leaf, cmp.Or(row.Captured, row.Stack)) != collective.Compute {
			ran[key{r.Group(row.Group).Rank, event.Entry(r.Devices, row.Device).Label, kinds.Name(row.Leaf)}] += float64(row.GPUTime)
		}
	}
	r.Collectives = slices.Clone(r.Collectives)
	for i := range r.Collectives {
		log := &r.Collectives[i]
		log.Activities = slices.Clone(log.Activities)
		for n := range log.Activities {
			a := &log.Activities[n]
			if k := (key{log.Rank, log.Device, a.Kernel}); logged[k] > 0 {
				a.Time = int64(min(float64(a.Time)/logged[k]*ran[k], 1<<56))
			}
		}
	}
}
