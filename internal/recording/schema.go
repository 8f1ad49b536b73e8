package recording

import (
	"time"

	"gpublame/attribution/event"
)

// chunkRow is a Chunk as the only row of a table.
type chunkRow struct {
	Chunk
	runs []event.Run // Run, as a list of at most one
}

// chunkTable is the format of a chunk. A column's position is its number in
// files, so a new field or kind of event goes last in its table, and comes with
// a new version. Nothing is ever moved or removed.
func chunkTable() table[chunkRow] {
	type row = *chunkRow
	const anyNumber = maxCatalogSize / entrySize
	return table[chunkRow]{
		list("runs", 1, entrySize, runTable(), func(r row) *[]event.Run { return &r.runs }),
		list("modules", anyNumber, entrySize, moduleTable(), func(r row) *[]event.Module { return &r.Catalog.Modules }),
		list("locations", anyNumber, entrySize, locationTable(), func(r row) *[]event.Location { return &r.Catalog.Locations }),
		list("stacks", anyNumber, entrySize, stackTable(), func(r row) *[]event.Stack { return &r.Catalog.Stacks }),
		list("kernels", anyNumber, entrySize, kernelTable(), func(r row) *[]event.Kernel { return &r.Catalog.Kernels }),
		list("groups", anyNumber, entrySize, groupTable(), func(r row) *[]event.Group { return &r.Catalog.Groups }),
		list("devices", anyNumber, entrySize, deviceTable(), func(r row) *[]event.Device { return &r.Catalog.Devices }),
		events("threads", threadTable(), func(r row) *[]event.Thread { return &r.Events.Threads }),
		events("calls", callTable(), func(r row) *[]event.Call { return &r.Events.Calls }),
		events("notes", noteTable(), func(r row) *[]event.Note { return &r.Events.Notes }),
		events("GPU records", workTable(), func(r row) *[]event.Work { return &r.Events.Work }),
		events("samples", sampleTable(), func(r row) *[]event.Sample { return &r.Events.Samples }),
		events("coverage changes", coverageTable(), func(r row) *[]event.CoverageChange { return &r.Events.Coverage }),
		events("thread exits", exitTable(), func(r row) *[]event.ThreadExit { return &r.Events.Exits }),
		number(func(r row) *int64 { return &r.Events.Watermark }),
		events("window changes", windowTable(), func(r row) *[]event.WindowChange { return &r.Events.Window }),
		events("boundaries of periods", table[int64]{number(func(r *int64) *int64 { return r })}, func(r row) *[]int64 { return &r.Events.Boundaries }),
		number(func(r row) *int64 { return &r.Events.Deadline }),
		events("overdue calls", callTable(), func(r row) *[]event.Call { return &r.Events.Overdue }),
		number(func(r row) *int64 { return &r.Events.SamplePeriod }),
		events("measurements", measurementTable(), func(r row) *[]event.Measurement { return &r.Events.Measurements }),
		text(func(r row) *string { return &r.Events.Step }),
		number(func(r row) *int64 { return &r.Events.FirstStep }),
		list("places", anyNumber, entrySize, placeTable(), func(r row) *[]event.Place { return &r.Catalog.Places }),
	}
}

func runTable() table[event.Run] {
	type row = *event.Run
	losses := table[event.Loss]{
		number(func(r *event.Loss) *int64 { return &r.Count }),
		text(func(r *event.Loss) *string { return &r.Detail }),
		text(func(r *event.Loss) *string { return (*string)(&r.Kind) }),
	}
	notices := table[event.Notice]{
		text(func(r *event.Notice) *string { return &r.Text }),
		text(func(r *event.Notice) *string { return (*string)(&r.Kind) }),
		number(func(r *event.Notice) *time.Duration { return &r.Length }),
	}
	return table[event.Run]{
		text(func(r row) *string { return &r.Program }),
		number(func(r row) *int64 { return &r.StartUnixNs }),
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		boolean(func(r row) *bool { return &r.Simulated }),
		boolean(func(r row) *bool { return &r.UsedCUDA }),
		number(func(r row) *int64 { return &r.CostNs }),
		list("losses", maxRemarks, entrySize, losses, func(r row) *[]event.Loss { return &r.Losses }),
		list("notices", maxRemarks, entrySize, notices, func(r row) *[]event.Notice { return (*[]event.Notice)(&r.Notices) }),
		boolean(func(r row) *bool { return &r.Light }),
		number(func(r row) *event.Settings { return &r.Settings }),
		number(func(r row) *uint32 { return &r.JobSize }),
	}
}

func moduleTable() table[event.Module] {
	type row = *event.Module
	return table[event.Module]{
		text(func(r row) *string { return &r.Path }),
		text(func(r row) *string { return &r.BuildID }),
	}
}

func locationTable() table[event.Location] {
	type row = *event.Location
	lines := table[event.Line]{
		text(func(r *event.Line) *string { return &r.Function }),
		text(func(r *event.Line) *string { return &r.SystemName }),
		text(func(r *event.Line) *string { return &r.File }),
		number(func(r *event.Line) *int64 { return &r.Line }),
	}
	return table[event.Location]{
		number(func(r row) *event.ModuleID { return &r.Module }),
		number(func(r row) *uint64 { return &r.Address }),
		list("lines in a location", maxInlineDepth, entrySize, lines, func(r row) *[]event.Line { return &r.Lines }),
	}
}

func placeTable() table[event.Place] {
	type row = *event.Place
	return table[event.Place]{
		text(func(r row) *string { return &r.File }),
		number(func(r row) *int64 { return &r.Line }),
		number(func(r row) *int64 { return &r.Loop }),
		number(func(r row) *int64 { return &r.Branch }),
	}
}

func stackTable() table[event.Stack] {
	type row = *event.Stack
	frames := table[event.LocationID]{number(func(r *event.LocationID) *event.LocationID { return r })}
	return table[event.Stack]{
		list("frames in a stack", maxStackDepth, frameSize, frames, func(r row) *[]event.LocationID { return &r.Locations }),
		boolean(func(r row) *bool { return &r.Truncated }),
		list("ranges around a stack", maxStackDepth, entrySize, names(), func(r row) *[]string { return &r.Ranges }),
	}
}

func kernelTable() table[event.Kernel] {
	type row = *event.Kernel
	return table[event.Kernel]{
		text(func(r row) *string { return &r.Name }),
		text(func(r row) *string { return &r.SystemName }),
	}
}

func groupTable() table[event.Group] {
	type row = *event.Group
	return table[event.Group]{
		text(func(r row) *string { return &r.Process }),
		text(func(r row) *string { return &r.Thread }),
		text(func(r row) *string { return &r.Rank }),
	}
}

func deviceTable() table[event.Device] {
	type row = *event.Device
	return table[event.Device]{
		text(func(r row) *string { return &r.Label }),
		text(func(r row) *string { return &r.Name }),
		text(func(r row) *string { return &r.UUID }),
		number(func(r row) *int64 { return &r.SMs }),
	}
}

func threadTable() table[event.Thread] {
	type row = *event.Thread
	return table[event.Thread]{
		number(func(r row) *event.ThreadID { return &r.ID }),
		number(func(r row) *event.ProcessID { return &r.Process }),
		number(func(r row) *event.GroupID { return &r.Group }),
	}
}

func callTable() table[event.Call] {
	type row = *event.Call
	return table[event.Call]{
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		number(func(r row) *uint64 { return &r.Context }),
		number(func(r row) *uint64 { return &r.Stream }),
		number(func(r row) *uint64 { return &r.Handle }),
		number(func(r row) *uint64 { return &r.Other }),
		number(func(r row) *uint64 { return &r.Bytes }),
		number(func(r row) *event.ThreadID { return &r.Thread }),
		number(func(r row) *event.StackID { return &r.Stack }),
		number(func(r row) *event.KernelID { return &r.Kernel }),
		number(func(r row) *event.DeviceID { return &r.Device }),
		number(func(r row) *uint32 { return &r.Flags }),
		number(func(r row) *event.Op { return &r.Op }),
		number(func(r row) *event.Status { return &r.Status }),
		number(func(r row) *event.Memory { return &r.From }),
		number(func(r row) *event.Memory { return &r.To }),
		number(func(r row) *uint32 { return &r.Cost }),
	}
}

func noteTable() table[event.Note] {
	type row = *event.Note
	return table[event.Note]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *event.ThreadID { return &r.Thread }),
		number(func(r row) *uint32 { return &r.Correlation }),
		number(func(r row) *event.NoteKind { return &r.Kind }),
	}
}

func workTable() table[event.Work] {
	type row = *event.Work
	return table[event.Work]{
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		number(func(r row) *uint64 { return &r.Bytes }),
		number(func(r row) *event.ProcessID { return &r.Process }),
		number(func(r row) *uint32 { return &r.Correlation }),
		number(func(r row) *event.KernelID { return &r.Kernel }),
		number(func(r row) *event.DeviceID { return &r.Device }),
		number(func(r row) *uint32 { return &r.Node }),
		number(func(r row) *event.WorkKind { return &r.Kind }),
		boolean(func(r row) *bool { return &r.Pageable }),
		number(func(r row) *uint16 { return &r.Blocks }),
	}
}

func measurementTable() table[event.Measurement] {
	type row = *event.Measurement
	return table[event.Measurement]{
		interval(func(r row) (start, end *int64) { return &r.CallStart, &r.Issued }),
		interval(func(r row) (start, end *int64) { return &r.Returned, &r.Seen }),
		number(func(r row) *int64 { return &r.Begin }),
		number(func(r row) *int64 { return &r.Length }),
		number(func(r row) *uint32 { return &r.Clock }),
		number(func(r row) *event.ProcessID { return &r.Process }),
		number(func(r row) *event.ThreadID { return &r.Thread }),
	}
}

func sampleTable() table[event.Sample] {
	type row = *event.Sample
	return table[event.Sample]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *int64 { return &r.Weight }),
		number(func(r row) *event.ThreadID { return &r.Thread }),
		number(func(r row) *event.StackID { return &r.Stack }),
		number(func(r row) *event.State { return &r.State }),
		boolean(func(r row) *bool { return &r.OnPeer }),
		boolean(func(r row) *bool { return &r.OnGIL }),
		boolean(func(r row) *bool { return &r.HoldsGIL }),
		boolean(func(r row) *bool { return &r.OnRequest }),
		boolean(func(r row) *bool { return &r.Spins }),
		number(func(r row) *int64 { return &r.Ran }),
		number(func(r row) *uint32 { return &r.Wakes }),
		boolean(func(r row) *bool { return &r.InCall }),
		boolean(func(r row) *bool { return &r.ListenerAway }),
	}
}

func coverageTable() table[event.CoverageChange] {
	type row = *event.CoverageChange
	return table[event.CoverageChange]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *event.ProcessID { return &r.Process }),
		number(func(r row) *event.Coverage { return &r.Coverage }),
	}
}

func exitTable() table[event.ThreadExit] {
	type row = *event.ThreadExit
	return table[event.ThreadExit]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *event.ThreadID { return &r.Thread }),
	}
}

func windowTable() table[event.WindowChange] {
	type row = *event.WindowChange
	return table[event.WindowChange]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *int64 { return &r.Delta }),
	}
}

func names() table[string] {
	return table[string]{text(func(r *string) *string { return r })}
}
