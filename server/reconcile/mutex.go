package reconcile

import (
	"context"
	"sync"
)

// A cancellableMutex is a mutex for which a caller can stop waiting. The zero value is unlocked.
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
