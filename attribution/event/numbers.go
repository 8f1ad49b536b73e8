package event

// Numbers hands out identifiers from 1, and those that were given back before any new one.
type Numbers[ID ~uint32 | ~uint64] struct {
	highest ID
	free    []ID
}

// Take returns one that is not in use.
func (n *Numbers[ID]) Take() (id ID) {
	if last := len(n.free) - 1; last >= 0 {
		id, n.free = n.free[last], n.free[:last]
		return id
	}
	n.highest++
	return n.highest
}

// GiveBack lets one be taken again.
func (n *Numbers[ID]) GiveBack(id ID) { n.free = append(n.free, id) }
