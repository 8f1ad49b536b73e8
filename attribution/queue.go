package attribution

// blockSize is small enough for thousands of threads to have a block each.
const blockSize = 63

type block[T any] struct {
	next  *block[T]
	items [blockSize]T
}

// queue is first in, first out. It takes its blocks from a stock and gives them
// back, so a burst copies nothing, and a steady run allocates nothing.
type queue[T any] struct {
	first, last *block[T]
	head, tail  int // in first and last
	length      int
}

// stock is the blocks that no queue is using.
type stock[T any] struct{ first *block[T] }

func (s *stock[T]) take() *block[T] {
	b := s.first
	if b == nil {
		return new(block[T])
	}
	s.first, b.next = b.next, nil
	return b
}

// push returns a new last item.
func (q *queue[T]) push(from *stock[T]) *T {
	if q.length == 0 {
		b := from.take()
		*q = queue[T]{first: b, last: b}
	} else if q.tail == blockSize {
		q.last.next = from.take()
		q.last, q.tail = q.last.next, 0
	}
	q.tail++
	q.length++
	return &q.last.items[q.tail-1]
}

// front returns the first item of a queue that has one.
func (q *queue[T]) front() *T { return &q.first.items[q.head] }

// at returns an item by its place from the front.
func (q *queue[T]) at(i int) *T {
	b := q.first
	for i += q.head; i >= blockSize; i -= blockSize {
		b = b.next
	}
	return &b.items[i]
}

// back returns the last item of a queue that has one.
func (q *queue[T]) back() *T { return &q.last.items[q.tail-1] }

// pop drops the first item, which stays readable until the stock is next taken from.
func (q *queue[T]) pop(to *stock[T]) {
	q.head++
	if q.length--; q.head == blockSize || q.length == 0 {
		b := q.first
		q.first, q.head, b.next, to.first = b.next, 0, to.first, b
	}
}
