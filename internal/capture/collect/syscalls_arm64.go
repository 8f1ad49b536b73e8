package collect

// successors is empty, since arm64 has only the newer form of each system call.
var successors map[int64]int64
