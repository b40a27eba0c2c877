package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// Writes counts upwards, in a label of each of a few groups.
type Writes struct {
	// Call makes a request of the operator API. The status is 0 if no answer came.
	Call func(ctx context.Context, method, path, body string) (status int, answer []byte)
	// Acknowledged and Refused count the answers to writes.
	Acknowledged, Refused atomic.Int64

	counters [8]counter
}

// A counter's stored value must lie between its two, since a write that got no answer may have happened.
type counter struct{ acknowledged, sent int }

// Run reads each counter back before it writes the next value, until ctx ends.
func (w *Writes) Run(ctx context.Context, random *rand.Rand) error {
	for ; ctx.Err() == nil; time.Sleep(10 * pause) {
		i := random.IntN(len(w.counters))
		if answered, err := w.check(ctx, i); err != nil {
			return err
		} else if !answered {
			continue
		}
		c := &w.counters[i]
		c.sent++
		switch status, answer := w.Call(ctx, http.MethodPut, groupPath(i), fmt.Sprintf(`{"labels": {"count": "%d"}}`, c.sent)); {
		case status == 0:
		case status < http.StatusMultipleChoices:
			c.acknowledged = c.sent
			w.Acknowledged.Add(1)
		case status >= http.StatusInternalServerError:
			w.Refused.Add(1)
		default:
			return fmt.Errorf("a sound write got %d: %s", status, answer)
		}
	}
	return nil
}

// Audit reads every counter back, once Run has ended.
func (w *Writes) Audit(ctx context.Context) error {
	for i := range w.counters {
		if answered, err := w.check(ctx, i); err != nil {
			return err
		} else if !answered {
			return fmt.Errorf("%s cannot be read", groupPath(i))
		}
	}
	return nil
}

func groupPath(i int) string { return fmt.Sprint("groups/counter", i) }

func (w *Writes) check(ctx context.Context, i int) (answered bool, err error) {
	status, answer := w.Call(ctx, http.MethodGet, groupPath(i), "")
	if status != http.StatusOK && status != http.StatusNotFound {
		return false, nil
	}
	var group struct{ Labels struct{ Count string } }
	if err := json.Unmarshal(answer, &group); err != nil {
		return true, err
	}
	stored, _ := strconv.Atoi(group.Labels.Count) // A group that is not there counts as 0.
	if c := w.counters[i]; stored < c.acknowledged || stored > c.sent {
		return true, fmt.Errorf("%s is at %d, though %d was acknowledged and %d sent", groupPath(i), stored, c.acknowledged, c.sent)
	}
	return true, nil
}
