package schedule

import "container/heap"

// queue gives its least item first.
type queue[T any] struct {
	items []T
	order func(a, b T) int
}

func (q *queue[T]) first() T { return q.items[0] }

func (q *queue[T]) add(item T) { heap.Push(q, item) }

func (q *queue[T]) take() T { return heap.Pop(q).(T) }

// The rest is for package heap.

func (q *queue[T]) Len() int { return len(q.items) }

func (q *queue[T]) Less(i, j int) bool { return q.order(q.items[i], q.items[j]) < 0 }

func (q *queue[T]) Swap(i, j int) { q.items[i], q.items[j] = q.items[j], q.items[i] }

func (q *queue[T]) Push(item any) { q.items = append(q.items, item.(T)) }

func (q *queue[T]) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}

// cut removes an item from a list in time that grows with its place, not with the list.
func cut[T any](list []T, place int) []T {
	copy(list[1:], list[:place])
	return list[1:]
}
