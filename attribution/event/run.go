package event

// Run is what is known of a run beside its events.
type Run struct {
	Program     string // its name, without folder or arguments
	StartUnixNs int64
	Start, End  int64 // on the events' clock
	Simulated   bool  // the driver was gpublame's simulation
	UsedCUDA    bool
	Light       bool  // recorded with no CUPTI, and few stacks for launches
	CostNs      int64 // what recording added, beside the Cost of calls that have GPU times
	Settings    Settings
	JobSize     uint32 // how many ranks the launcher started, or 0
	Losses      []Loss // only those that happened
	Notices     Notices
}
