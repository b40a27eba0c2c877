package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
)

// maxConsoles has room for every machine of a rack.
const maxConsoles = 64

// ErrTooManyConsoles refuses a console past the limit.
var ErrTooManyConsoles = fmt.Errorf("%d consoles are open; that is the limit", maxConsoles)

var errDaemonStopped = errors.New("the daemon has stopped")

// consoles knows who has each machine's console.
type consoles struct {
	mu     sync.Mutex
	byName map[string]*consoleClaim
}

type consoleClaim struct {
	user     string
	since    time.Time
	end      context.CancelCauseFunc
	released chan struct{}
}

// Console opens a machine's serial console for a user, and closes it when use returns. The context
// that use is given ends, with the reason as its cause, if the console is taken over or the daemon stops.
func (s *Controller) Console(m inventory.Machine, user string, takeOver bool, use func(context.Context, *bmc.Console)) error {
	// The daemon waits for the logout. Otherwise the BMC would hold the console for another minute.
	s.running.RLock()
	defer s.running.RUnlock()
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	defer context.AfterFunc(s.life, func() { end(errDaemonStopped) })()

	claim := &consoleClaim{user, time.Now(), end, make(chan struct{})}
	if err := s.consoles.claim(m.Name, claim, takeOver); err != nil {
		return err
	}
	defer s.consoles.release(m.Name, claim)
	opening, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	console, err := ask(s, m, func(target bmc.Target) (*bmc.Console, error) { return target.OpenConsole(opening, takeOver) })
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer console.Close()
	use(ctx, console)
	return nil
}

// claim returns once whoever had the console has let it go.
func (c *consoles) claim(name string, claim *consoleClaim, takeOver bool) error {
	c.mu.Lock()
	former := c.byName[name]
	var err error
	switch {
	case former != nil && !takeOver:
		err = fmt.Errorf("%w, by the token %s for %s", bmc.ErrConsoleTaken, former.user, time.Since(former.since).Round(time.Second))
	case former == nil && len(c.byName) >= maxConsoles:
		err = ErrTooManyConsoles
	case c.byName == nil:
		c.byName = map[string]*consoleClaim{name: claim}
	default:
		c.byName[name] = claim
	}
	c.mu.Unlock()
	if err == nil && former != nil {
		former.end(fmt.Errorf("the token %s has taken the console over", claim.user))
		<-former.released
	}
	return err
}

func (c *consoles) release(name string, claim *consoleClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[name] == claim {
		delete(c.byName, name)
	}
	close(claim.released)
}
