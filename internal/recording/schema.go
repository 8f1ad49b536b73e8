package recording

import (
	"gpublame/attribution"
	"gpublame/pprofout"
)

// chunkRow is a Chunk as the only row of a table.
type chunkRow struct {
	Chunk
	runs []pprofout.Run // Run, as a list of at most one
}

// chunkTable is the format of a chunk. A column's position is its number in
// files, so a new field or kind of event goes last in its table, and comes with
// a new version. Nothing is ever moved or removed.
func chunkTable() table[chunkRow] {
	type row = *chunkRow
	const anyNumber = maxCatalogSize / entrySize
	return table[chunkRow]{
		list("runs", 1, entrySize, runTable(), func(r row) *[]pprofout.Run { return &r.runs }),
		list("modules", anyNumber, entrySize, moduleTable(), func(r row) *[]pprofout.Module { return &r.Catalog.Modules }),
		list("locations", anyNumber, entrySize, locationTable(), func(r row) *[]pprofout.Location { return &r.Catalog.Locations }),
		list("stacks", anyNumber, entrySize, stackTable(), func(r row) *[]pprofout.Stack { return &r.Catalog.Stacks }),
		list("kernels", anyNumber, entrySize, kernelTable(), func(r row) *[]pprofout.Kernel { return &r.Catalog.Kernels }),
		list("groups", anyNumber, entrySize, groupTable(), func(r row) *[]pprofout.Group { return &r.Catalog.Groups }),
		list("devices", anyNumber, entrySize, deviceTable(), func(r row) *[]pprofout.Device { return &r.Catalog.Devices }),
		events("threads", threadTable(), func(r row) *[]attribution.Thread { return &r.Events.Threads }),
		events("calls", callTable(), func(r row) *[]attribution.Call { return &r.Events.Calls }),
		events("notes", noteTable(), func(r row) *[]attribution.Note { return &r.Events.Notes }),
		events("GPU records", workTable(), func(r row) *[]attribution.Work { return &r.Events.Work }),
		events("samples", sampleTable(), func(r row) *[]attribution.Sample { return &r.Events.Samples }),
		events("coverage changes", coverageTable(), func(r row) *[]attribution.CoverageChange { return &r.Events.Coverage }),
		events("thread exits", exitTable(), func(r row) *[]attribution.ThreadExit { return &r.Events.Exits }),
		number(func(r row) *int64 { return &r.Events.Watermark }),
		events("window edges", edgeTable(), func(r row) *[]attribution.WindowEdge { return &r.Events.Window }),
		events("edges of parts", table[int64]{number(func(r *int64) *int64 { return r })}, func(r row) *[]int64 { return &r.Events.Edges }),
		number(func(r row) *int64 { return &r.Events.Deadline }),
		events("overdue calls", callTable(), func(r row) *[]attribution.Call { return &r.Events.Overdue }),
	}
}

func runTable() table[pprofout.Run] {
	type row = *pprofout.Run
	losses := table[pprofout.Loss]{
		number(func(r *pprofout.Loss) *int64 { return &r.Count }),
		text(func(r *pprofout.Loss) *string { return &r.What }),
	}
	return table[pprofout.Run]{
		text(func(r row) *string { return &r.Program }),
		number(func(r row) *int64 { return &r.StartUnixNs }),
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		boolean(func(r row) *bool { return &r.Simulated }),
		boolean(func(r row) *bool { return &r.UsedCUDA }),
		number(func(r row) *int64 { return &r.CostNs }),
		list("losses", maxRemarks, entrySize, losses, func(r row) *[]pprofout.Loss { return &r.Losses }),
		list("notices", maxRemarks, entrySize, names(), func(r row) *[]string { return &r.Notices }),
		boolean(func(r row) *bool { return &r.Light }),
	}
}

func moduleTable() table[pprofout.Module] {
	type row = *pprofout.Module
	return table[pprofout.Module]{
		text(func(r row) *string { return &r.Path }),
		text(func(r row) *string { return &r.BuildID }),
	}
}

func locationTable() table[pprofout.Location] {
	type row = *pprofout.Location
	lines := table[pprofout.Line]{
		text(func(r *pprofout.Line) *string { return &r.Function }),
		text(func(r *pprofout.Line) *string { return &r.SystemName }),
		text(func(r *pprofout.Line) *string { return &r.File }),
		number(func(r *pprofout.Line) *int64 { return &r.Line }),
	}
	return table[pprofout.Location]{
		number(func(r row) *pprofout.ModuleID { return &r.Module }),
		number(func(r row) *uint64 { return &r.Address }),
		list("lines in a location", maxInlineDepth, entrySize, lines, func(r row) *[]pprofout.Line { return &r.Lines }),
	}
}

func stackTable() table[pprofout.Stack] {
	type row = *pprofout.Stack
	frames := table[pprofout.LocationID]{number(func(r *pprofout.LocationID) *pprofout.LocationID { return r })}
	return table[pprofout.Stack]{
		list("frames in a stack", maxStackDepth, frameSize, frames, func(r row) *[]pprofout.LocationID { return &r.Locations }),
		boolean(func(r row) *bool { return &r.Truncated }),
		list("ranges around a stack", maxStackDepth, entrySize, names(), func(r row) *[]string { return &r.Ranges }),
	}
}

func kernelTable() table[pprofout.Kernel] {
	type row = *pprofout.Kernel
	return table[pprofout.Kernel]{
		text(func(r row) *string { return &r.Name }),
		text(func(r row) *string { return &r.SystemName }),
	}
}

func groupTable() table[pprofout.Group] {
	type row = *pprofout.Group
	return table[pprofout.Group]{
		text(func(r row) *string { return &r.Process }),
		text(func(r row) *string { return &r.Thread }),
		text(func(r row) *string { return &r.Rank }),
	}
}

func deviceTable() table[pprofout.Device] {
	type row = *pprofout.Device
	return table[pprofout.Device]{
		text(func(r row) *string { return &r.Label }),
		text(func(r row) *string { return &r.Name }),
		text(func(r row) *string { return &r.UUID }),
	}
}

func threadTable() table[attribution.Thread] {
	type row = *attribution.Thread
	return table[attribution.Thread]{
		number(func(r row) *attribution.ThreadID { return &r.ID }),
		number(func(r row) *attribution.ProcessID { return &r.Process }),
		number(func(r row) *attribution.GroupID { return &r.Group }),
	}
}

func callTable() table[attribution.Call] {
	type row = *attribution.Call
	return table[attribution.Call]{
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		number(func(r row) *uint64 { return &r.Context }),
		number(func(r row) *uint64 { return &r.Stream }),
		number(func(r row) *uint64 { return &r.Handle }),
		number(func(r row) *uint64 { return &r.Other }),
		number(func(r row) *uint64 { return &r.Bytes }),
		number(func(r row) *attribution.ThreadID { return &r.Thread }),
		number(func(r row) *attribution.StackID { return &r.Stack }),
		number(func(r row) *attribution.KernelID { return &r.Kernel }),
		number(func(r row) *attribution.DeviceID { return &r.Device }),
		number(func(r row) *uint32 { return &r.Flags }),
		number(func(r row) *attribution.Op { return &r.Op }),
		number(func(r row) *attribution.Status { return &r.Status }),
		number(func(r row) *attribution.Memory { return &r.From }),
		number(func(r row) *attribution.Memory { return &r.To }),
	}
}

func noteTable() table[attribution.Note] {
	type row = *attribution.Note
	return table[attribution.Note]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *attribution.ThreadID { return &r.Thread }),
		number(func(r row) *uint32 { return &r.Correlation }),
		number(func(r row) *attribution.NoteKind { return &r.Kind }),
	}
}

func workTable() table[attribution.Work] {
	type row = *attribution.Work
	return table[attribution.Work]{
		interval(func(r row) (start, end *int64) { return &r.Start, &r.End }),
		number(func(r row) *uint64 { return &r.Bytes }),
		number(func(r row) *attribution.ProcessID { return &r.Process }),
		number(func(r row) *uint32 { return &r.Correlation }),
		number(func(r row) *attribution.KernelID { return &r.Kernel }),
		number(func(r row) *attribution.DeviceID { return &r.Device }),
		number(func(r row) *uint32 { return &r.Node }),
		number(func(r row) *attribution.WorkKind { return &r.Kind }),
	}
}

func sampleTable() table[attribution.Sample] {
	type row = *attribution.Sample
	return table[attribution.Sample]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *int64 { return &r.Weight }),
		number(func(r row) *attribution.ThreadID { return &r.Thread }),
		number(func(r row) *attribution.StackID { return &r.Stack }),
		number(func(r row) *attribution.State { return &r.State }),
		boolean(func(r row) *bool { return &r.OnPeer }),
		boolean(func(r row) *bool { return &r.OnGIL }),
		boolean(func(r row) *bool { return &r.HoldsGIL }),
		boolean(func(r row) *bool { return &r.OnRequest }),
	}
}

func coverageTable() table[attribution.CoverageChange] {
	type row = *attribution.CoverageChange
	return table[attribution.CoverageChange]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *attribution.ProcessID { return &r.Process }),
		number(func(r row) *attribution.Coverage { return &r.Coverage }),
	}
}

func exitTable() table[attribution.ThreadExit] {
	type row = *attribution.ThreadExit
	return table[attribution.ThreadExit]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *attribution.ThreadID { return &r.Thread }),
	}
}

func edgeTable() table[attribution.WindowEdge] {
	type row = *attribution.WindowEdge
	return table[attribution.WindowEdge]{
		number(func(r row) *int64 { return &r.Time }),
		number(func(r row) *int64 { return &r.Step }),
	}
}

func names() table[string] {
	return table[string]{text(func(r *string) *string { return r })}
}
