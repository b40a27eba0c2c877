package inventory

import "sync"

// Quota limits how many connections or requests clients have open at once. It is safe for concurrent use.
type Quota[Client comparable] struct {
	PerClient int
	// Unlisted is the limit for all clients that are not listed machines together, so that they cannot keep the rack's own out.
	Unlisted int
	Total    int

	mu              sync.Mutex
	held            map[Client]int
	total, unlisted int
}

// Admit takes one slot, if the limits allow it, until release is called.
func (q *Quota[Client]) Admit(client Client, listed bool) (release func(), admitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[client] >= q.PerClient || q.total >= q.Total || !listed && q.unlisted >= q.Unlisted {
		return nil, false
	}
	q.countLocked(client, listed, 1)
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.countLocked(client, listed, -1)
	}), true
}

func (q *Quota[Client]) countLocked(client Client, listed bool, change int) {
	if q.held == nil {
		q.held = map[Client]int{}
	}
	q.total += change
	if !listed {
		q.unlisted += change
	}
	if q.held[client] += change; q.held[client] == 0 {
		delete(q.held, client)
	}
}
