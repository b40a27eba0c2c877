package reconcile

import (
	"context"
	"sync"
	"time"
)

// admitTimeout is well within what a client waits, so that the daemon's answer is the one that counts.
const admitTimeout = 30 * time.Second

// A cancellableMutex is one for which a caller can stop waiting. The zero value is unlocked.
type cancellableMutex struct {
	once sync.Once
	held chan struct{}
}

// LockContext fails, and holds nothing, if ctx has ended.
func (m *cancellableMutex) LockContext(ctx context.Context) error {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case m.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *cancellableMutex) Lock() { _ = m.LockContext(context.Background()) }

func (m *cancellableMutex) Unlock() { <-m.held }

// admit takes the admitting lock for an operator's command. A command that cannot
// have it in time is refused, and so never takes effect after its caller has given up.
func (l *Loop) admit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, admitTimeout)
	defer cancel()
	if l.admitting.LockContext(ctx) != nil {
		return refusef("the daemon is busy with upkeep, and nothing was changed; try again")
	}
	return nil
}
