package event

// The kinds of notice that say why stacks or samples are poorer than usual.
const (
	ForeignFrames NoticeKind = "foreign_frames" // stacks stop where another language calls C
	NotSampled    NoticeKind = "not_sampled"    // running threads were not, however long the run
)
