package event

// The kinds of notice of a run that was read from another tool's trace.
const (
	FromTrace        NoticeKind = "from_trace"        // says what its stacks lack
	InferredOrder    NoticeKind = "inferred_order"    // what some calls waited for was told by the times alone
	InferredLaunches NoticeKind = "inferred_launches" // the times and stacks of some launches are estimates
)
