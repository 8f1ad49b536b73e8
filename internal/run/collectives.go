package run

import (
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
