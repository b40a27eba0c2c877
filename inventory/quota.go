package inventory

import "sync"

// Quota shares something out among clients. It is safe for concurrent use.
type Quota[Client comparable] struct {
	PerClient int
	// ForStrangers is shared by all that are not listed machines, so that
	// however many there are, they cannot keep the rack's own out.
	ForStrangers int
	Total        int

	mu               sync.Mutex
	held             map[Client]int
	total, strangers int
}

// Admit takes one share, if the client may have it, until leave is called.
func (q *Quota[Client]) Admit(client Client, listed bool) (leave func(), admitted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[client] >= q.PerClient || q.total >= q.Total || !listed && q.strangers >= q.ForStrangers {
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
		q.strangers += change
	}
	if q.held[client] += change; q.held[client] == 0 {
		delete(q.held, client)
	}
}
