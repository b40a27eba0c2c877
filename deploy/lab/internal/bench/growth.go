package bench

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	smallRack, grownRack = 40, 4000
	// growthRounds of installsPerTurn leave half of the small rack waiting, and end before an idle agent calls again.
	growthRounds, installsPerTurn = 5, 4
	// settleTime covers the work that the daemon puts off, to gather a burst.
	settleTime = 1500 * time.Millisecond
	listeners  = 50
	restTime   = 40 * time.Second
)

// A grown rack is a daemon that is never frozen, since these rows count its CPU time.
type grown struct {
	*server
	link     *link
	machines int
	token    string
}

// bothSizes starts a small rack and a large one.
func (s *stage) bothSizes(ctx context.Context) (small, large *grown, err error) {
	r, err := s.serveRelease(ctx, mib, "")
	if err != nil {
		return nil, nil, err
	}
	start := func(l *link, machines int) (*grown, error) {
		c := l.settings(machines)
		c.Upstream = &r.Addresses
		for i := range c.Machines {
			c.Machines[i].Address = l.routed(i)
		}
		daemon, err := s.daemon(ctx, l, c)
		if err != nil {
			return nil, err
		}
		daemon.name = fmt.Sprintf("%d machines", machines)
		token, err := os.ReadFile(daemon.path("data/admin.token"))
		g := &grown{daemon, l, machines, strings.TrimSpace(string(token))}
		defer daemon.thaw()
		return g, errors.Join(err, daemon.await(ctx, func(ctx context.Context) error {
			assets, err := g.call(ctx, http.MethodGet, "/assets", "")
			if err == nil && !unpacked.Match(assets) {
				err = fmt.Errorf("the image is not ready: %s", assets)
			}
			return err
		}))
	}
	if small, err = start(s.link, smallRack); err == nil {
		large, err = start(s.spare, grownRack)
	}
	return small, large, err
}

var unpacked = regexp.MustCompile(`"ready":true,"derived":true`)

func (g *grown) request(ctx context.Context, method, path, body string) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+g.link.operator()+"/api/v1"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+g.token)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func (g *grown) call(ctx context.Context, method, path, body string) ([]byte, error) {
	return answerTo(http.DefaultClient, g.request(ctx, method, path, body))
}

// costOf returns a contestant whose figure is the daemon's CPU time for one of n pieces of work, in microseconds.
func (g *grown) costOf(n int, work func(context.Context, *grown) error) contestant {
	return contestant{g.name, func(ctx context.Context) (float64, error) {
		before := g.cpu()
		for range n {
			if err := work(ctx, g); err != nil {
				return 0, err
			}
		}
		time.Sleep(settleTime)
		return float64((g.cpu() - before).Microseconds()) / float64(n), nil
	}}
}

func growthRow(ctx context.Context, name string, atMost float64, rounds int, small, large contestant) (row, error) {
	f, err := race(ctx, rounds, small, large)
	if err != nil {
		return row{}, err
	}
	beside := figure{"itself with 40", f[0].value}
	return row{work: name + ", 4,000 machines", unit: "µs of CPU", ours: f[1].value, beside: beside, atMost: atMost}, nil
}

// requests sets what a call costs in a large rack beside its cost in a small one.
func (s *stage) requests(ctx context.Context) (table Table, err error) {
	small, large, err := s.bothSizes(ctx)
	if err != nil {
		return nil, err
	}
	get := func(path, want string) func(context.Context, *grown) error {
		return func(ctx context.Context, g *grown) error { return g.wantAnswer(ctx, http.MethodGet, path, "", want) }
	}
	edits := 0
	for _, r := range []struct {
		name   string
		times  int
		atMost float64
		work   func(context.Context, *grown) error
	}{
		{"`GET /machines?limit=1`", 2000, 0, get("/machines?limit=1", `"next":"m00000"`)},
		{"`GET /status`", 2000, 0, get("/status", `"name":"bench"`)},
		{"`PUT /machines/{name}`", 10, 2, func(ctx context.Context, g *grown) error {
			edits++
			label := fmt.Sprintf(`"labels":{"edit":"%d"}`, edits)
			body := fmt.Sprintf(`{"macs":["%s"],"address":"%s",%s}`, listedMAC(7), g.link.routed(7), label)
			return g.wantAnswer(ctx, http.MethodPut, "/machines/"+machineName(7), body, label)
		}},
	} {
		next, err := growthRow(ctx, r.name, r.atMost, s.Rounds, small.costOf(r.times, r.work), large.costOf(r.times, r.work))
		if err != nil {
			return nil, err
		}
		table = append(table, next)
	}
	return table, nil
}

func (g *grown) wantAnswer(ctx context.Context, method, path, body, want string) error {
	answer, err := g.call(ctx, method, path, body)
	if err == nil && !strings.Contains(string(answer), want) {
		err = fmt.Errorf("%s %s: got %.300s, which lacks %s", method, path, answer, want)
	}
	return err
}

// installs has a few machines installed while all the others wait for a permit.
func (s *stage) installs(ctx context.Context) (Table, error) {
	small, large, err := s.bothSizes(ctx)
	if err != nil {
		return nil, err
	}
	agents := map[*grown][]*agent{}
	for _, g := range []*grown{small, large} {
		if agents[g], err = g.enrolAll(ctx); err != nil {
			return nil, err
		}
	}
	waiting, waitCtx := errgroup.WithContext(ctx)
	for _, all := range agents {
		for _, a := range all[growthRounds*installsPerTurn:] {
			waiting.Go(func() (err error) {
				for err == nil {
					_, err = a.expect(waitCtx, "idle")
				}
				return err
			})
		}
	}
	large.awaitRest()
	install := func(ctx context.Context, g *grown) error {
		next := agents[g][0]
		agents[g] = agents[g][1:]
		return next.install(ctx)
	}
	r, err := growthRow(ctx, "One more install among waiting agents", 2, min(s.Rounds, growthRounds),
		small.costOf(installsPerTurn, install), large.costOf(installsPerTurn, install))
	if waitCtx.Err() != nil {
		return nil, waiting.Wait()
	}
	return Table{r}, err
}

var ticketIn = regexp.MustCompile(`\?ticket=(\S+)`)

// enrolAll gives the first machines blank disks, and has the others report that theirs are not.
func (g *grown) enrolAll(ctx context.Context) ([]*agent, error) {
	authority, err := os.ReadFile(g.path("data/ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	_, configs, err := fetchBoots(ctx, g.link, g.machines)
	if err != nil {
		return nil, err
	}
	agents := make([]*agent, g.machines)
	var group errgroup.Group
	group.SetLimit(16)
	for i, config := range configs {
		group.Go(func() (err error) {
			blank := i < growthRounds*installsPerTurn
			agents[i], err = g.link.enrol(ctx, i, ticketIn.FindStringSubmatch(config.Target)[1], roots, blank)
			if err != nil || blank {
				return err
			}
			return agents[i].inspect(ctx)
		})
	}
	return agents, group.Wait()
}

// awaitRest returns once the daemon has used less than a twentieth of a core for a moment, or after ten seconds.
func (g *grown) awaitRest() {
	const moment = 500 * time.Millisecond
	for range 20 {
		before := g.cpu()
		if time.Sleep(moment); g.cpu()-before < moment/20 {
			return
		}
	}
}

// streams takes what listeners add to a large rack in which nothing happens.
func (s *stage) streams(ctx context.Context) (Table, error) {
	_, g, err := s.bothSizes(ctx)
	if err != nil {
		return nil, err
	}
	restingCost := func() time.Duration {
		g.awaitRest()
		before := g.cpu()
		time.Sleep(restTime)
		return g.cpu() - before
	}
	alone := restingCost()
	before, err := g.memoryMiB("VmRSS")
	if err := errors.Join(err, g.resetPeak()); err != nil {
		return nil, err
	}
	var connecting errgroup.Group
	ended := make(chan error, listeners)
	for range listeners {
		connecting.Go(func() error { return g.listen(ctx, ended) })
	}
	if err := connecting.Wait(); err != nil {
		return nil, err
	}
	listened := restingCost()
	if len(ended) > 0 {
		return nil, errors.Join(errors.New("a stream has ended"), <-ended)
	}
	peak, err := g.memoryMiB("VmHWM")
	const work = "50 event streams, 4,000 machines: "
	return Table{
		{work: work + "more memory, at the peak", unit: "MiB", ours: peak - before, under: 100},
		{work: work + "more CPU at rest", unit: "ms/s", ours: (listened - alone).Seconds() * 1000 / restTime.Seconds(), under: 10},
	}, err
}

// listen returns once a stream has brought every machine, and goes on reading it.
func (g *grown) listen(ctx context.Context, ended chan<- error) error {
	response, err := http.DefaultClient.Do(g.request(ctx, http.MethodGet, "/events", "")) //nolint:bodyclose // The context ends it.
	if err != nil {
		return err
	}
	lines := bufio.NewReader(response.Body)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return fmt.Errorf("the stream ends before it has every machine: %w", err)
		}
		if strings.Count(line, `"macs":`) == g.machines {
			break
		}
	}
	go func() {
		_, err := io.Copy(io.Discard, lines)
		ended <- err
	}()
	return nil
}
