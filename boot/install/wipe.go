package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Wiper erases disks in the background, all at once. One goroutine at a time may call its methods.
type Wiper struct {
	jobs []*wipeJob
}

// wipeJob is the work on one disk.
type wipeJob struct {
	run protocol.Runner
	// disk has the path of this boot, and device is that path, held exclusively.
	disk   inventory.Disk
	device *os.File
	stop   context.CancelFunc
	done   chan struct{}

	mu       sync.Mutex
	progress inventory.DiskWipe
}

func (j *wipeJob) update(change func(*inventory.DiskWipe)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.progress)
}

func (j *wipeJob) snapshot() inventory.DiskWipe {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress
}

// Start begins on each disk that it has not been given before. The erasing outlasts ctx.
func (w *Wiper) Start(ctx context.Context, run protocol.Runner, disks []inventory.DiskWipe) {
	var claimed []*wipeJob
	// The disks are claimed one by one, and before any is written, since several may be under one array.
	for _, d := range disks {
		if slices.ContainsFunc(w.jobs, func(j *wipeJob) bool { return j.snapshot().Disk.SameAs(d.Disk) }) {
			continue
		}
		j := &wipeJob{run: run, progress: d, stop: func() {}, done: make(chan struct{})}
		w.jobs = append(w.jobs, j)
		if err := j.claim(ctx, d.Disk); err != nil {
			j.finish("", err)
		} else {
			claimed = append(claimed, j)
		}
	}
	for _, j := range claimed {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		j.stop = stop
		go func() {
			defer stop()
			verified, err := j.erase(ctx)
			err = errors.Join(err, j.device.Close())
			// This only keeps the old partitions out of the next report.
			_, _ = run(ctx, "blockdev", "--rereadpt", j.disk.Path)
			j.finish(verified, err)
		}()
	}
}

// Wait returns the progress on each disk, once all are done or ctx has ended.
func (w *Wiper) Wait(ctx context.Context) []inventory.DiskWipe {
	for _, j := range w.jobs {
		select {
		case <-j.done:
		case <-ctx.Done():
		}
	}
	return collect.Map(w.jobs, (*wipeJob).snapshot)
}

// Stop ends the zeroing. A drive's own sanitize cannot be stopped, and carries on even after a power cut.
func (w *Wiper) Stop() {
	for _, j := range w.jobs {
		j.stop()
	}
}

func (j *wipeJob) finish(verified string, err error) {
	defer close(j.done)
	j.update(func(d *inventory.DiskWipe) {
		if err != nil {
			*d = d.Failed(err.Error())
		} else {
			d.Outcome, d.Percent, d.Verified = inventory.DiskErased, 100, verified
		}
	})
}

// claim finds the disk by its identity, takes it from whatever holds it, and then makes sure that it has opened no other.
func (j *wipeJob) claim(ctx context.Context, want inventory.Disk) (err error) {
	if j.disk, err = locate(ctx, j.run, want); err != nil {
		return err
	}
	if j.device, err = claim(ctx, j.run, j.disk.Path); err != nil {
		return err
	}
	again, err := locate(ctx, j.run, want)
	if err == nil && again.Path != j.disk.Path {
		err = fmt.Errorf("%s has just become %s", j.disk.Path, again.Path)
	}
	if err != nil {
		return errors.Join(err, j.device.Close())
	}
	return nil
}

func locate(ctx context.Context, run protocol.Runner, want inventory.Disk) (inventory.Disk, error) {
	devices, err := listBlockDevices(ctx, run)
	if err != nil {
		return inventory.Disk{}, err
	}
	present := inventory.Hardware{Disks: collect.Map(collect.Filter(devices, blockDevice.installable), blockDevice.disk)}
	return present.FindToWipe(want, nil)
}
