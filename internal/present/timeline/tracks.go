package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// row is a thread's calls, its waits, or a stream's work. Slices on one Perfetto
// track must nest, so a row has a track for each slice that overlaps another, as
// a graph's branches do.
type row struct {
	name         string
	parent, rank uint64
	lanes        []lane
}

type lane struct {
	track uint64
	end   int64
}

// place returns the track for a slice.
func (r *row) place(t *trace, start, end int64) uint64 {
	i := slices.IndexFunc(r.lanes, func(l lane) bool { return l.end <= start })
	if i < 0 {
		i, r.lanes = len(r.lanes), append(r.lanes, lane{track: t.addTrack(r.name, r.parent, r.rank)})
	}
	r.lanes[i].end = end
	return r.lanes[i].track
}

type threadRows struct{ steps, ranges, calls, waits, samples row }

type streamKey struct {
	process event.ProcessID
	device  event.DeviceID
	stream  attribution.StreamLabel
}

// rows makes a group for each process, with its threads first and then its streams.
type rows struct {
	trace     *trace
	catalog   *event.Catalog
	known     map[event.ThreadID]event.Thread
	processes map[event.ProcessID]uint64
	threads   map[event.ThreadID]*threadRows
	streams   map[streamKey]*row
}

func newRows(t *trace, catalog *event.Catalog) *rows {
	return &rows{
		trace: t, catalog: catalog, known: map[event.ThreadID]event.Thread{}, processes: map[event.ProcessID]uint64{},
		threads: map[event.ThreadID]*threadRows{}, streams: map[streamKey]*row{},
	}
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func (r *rows) process(id event.ProcessID, group event.GroupID) uint64 {
	if r.processes[id] == 0 {
		labels := event.Entry(r.catalog.Groups, group)
		r.processes[id] = r.trace.addTrack(words(labels.Process, labels.Rank, fmt.Sprintf("(process %d)", id)), 0, 0)
	}
	return r.processes[id]
}

func (r *rows) thread(id event.ThreadID) *threadRows {
	if r.threads[id] == nil {
		thread := r.known[id]
		name := words(event.Entry(r.catalog.Groups, thread.Group).Thread, fmt.Sprintf("(thread %d)", id))
		parent, rank := r.process(thread.Process, thread.Group), 5*uint64(id)
		r.threads[id] = &threadRows{
			steps: row{name: name + " steps", parent: parent, rank: rank}, ranges: row{name: name + " ranges", parent: parent, rank: rank + 1},
			calls: row{name: name, parent: parent, rank: rank + 2}, waits: row{name: name + " waits", parent: parent, rank: rank + 3},
			samples: row{name: name + " samples", parent: parent, rank: rank + 4},
		}
	}
	return r.threads[id]
}

func (r *rows) stream(work *attribution.ObservedWork) *row {
	const afterThreads = 1 << 30
	key := streamKey{work.Process, work.Device, work.Stream}
	if r.streams[key] == nil {
		r.streams[key] = &row{
			name:   words(event.Entry(r.catalog.Devices, work.Device).Label, "stream", cmp.Or(work.Stream.String(), "unknown")),
			parent: r.process(work.Process, work.Group),
			rank:   afterThreads + uint64(uint16(work.Device))<<8 + uint64(work.Stream),
		}
	}
	return r.streams[key]
}
