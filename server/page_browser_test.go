package server

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

const (
	// browserLimit is when Chromium is killed, whatever it is doing.
	browserLimit = 3 * time.Minute
	// pageLimit only turns a hang into a failure.
	pageLimit = 45 * time.Second
)

// browser is a headless Chromium with one tab.
type browser struct {
	t   testing.TB
	ctx context.Context

	mu         sync.Mutex
	complaints []string
	requests   []string
}

func needChromium(t testing.TB) string {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("needs chromium on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// newBrowser starts a Chromium that can look up no name, and that ends with the test.
func newBrowser(t testing.TB, more ...chromedp.ExecAllocatorOption) *browser {
	home := t.TempDir()
	ctx, stop := context.WithTimeout(context.Background(), browserLimit)
	ctx, release := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(needChromium(t)),
		chromedp.UserDataDir(filepath.Join(home, "profile")),
		chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home, "DBUS_SESSION_BUS_ADDRESS=disabled:"),
		chromedp.WindowSize(1440, 1000),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE 192.0.2.1"),
		// Its output goes to a pipe of chromedp's, and never to the test's own.
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			cmd.WaitDelay = 5 * time.Second
		}),
	}, more)...)
	b := &browser{t: t}
	b.ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() {
		stop()
		endProcessesOf(t, home)
		release()
	})
	if err := chromedp.Do(b.ctx); err != nil {
		t.Fatal(err)
	}

	messages, requests := chromedp.Console(b.ctx), chromedp.Events(b.ctx, network.RequestWillBeSent)
	go func() {
		for message, err := range messages {
			if err == nil && message.Type != chromedp.ConsoleDebug {
				b.note(&b.complaints, fmt.Sprintf("%s (%s)", message, message.URL))
			}
		}
	}()
	go func() {
		for event, err := range requests {
			if err == nil {
				b.note(&b.requests, event.Request.URL)
			}
		}
	}()
	return b
}

// endProcessesOf kills whatever was started with a path in the test's own
// directory. Chromium's crash handler leaves the process group.
func endProcessesOf(t testing.TB, dir string) {
	for deadline := time.Now().Add(pageLimit); ; time.Sleep(20 * time.Millisecond) {
		var left []int
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if arguments, _ := os.ReadFile(path); bytes.Contains(arguments, []byte("="+dir+"/")) {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
				_ = syscall.Kill(pid, syscall.SIGKILL)
				left = append(left, pid)
			}
		}
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("Chromium has left the processes %v", left)
			return
		}
	}
}

func (b *browser) note(list *[]string, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, text)
}

func (b *browser) console() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.complaints)
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, pageLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func (b *browser) open(url string) {
	b.t.Helper()
	run(b, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(url)))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// pressShortcut sends a key and its text as one event, as a keyboard does, so that the page can keep the text from being typed.
func (b *browser) pressShortcut(key string) {
	b.t.Helper()
	run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: key, Text: key})
		return err
	}))
}

// await waits for a script to be true.
func (b *browser) await(script string) {
	b.t.Helper()
	for deadline := time.Now().Add(pageLimit); !evaluate[bool](b, "Boolean("+script+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nconsole: %q\npage:\n%s", script, b.console(), evaluate[string](b, "document.body.innerText"))
		}
	}
}

// showing is a script for the first element that matches the selector, can be seen, and has the text.
func showing(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.innerText.includes(%q))", selector, text)
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.await(showing(selector, text))
}

func (b *browser) seeNo(selector, text string) {
	b.t.Helper()
	b.await("!" + showing(selector, text))
}

func (b *browser) focusIsOn(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

// click uses the mouse, so that nothing can be pressed that a user could not reach.
// If the page moves under the pointer, the click is swallowed and made again.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	const aim = `(find => {
		const e = find();
		if (!(window.missed = !e)) e.scrollIntoView({block: "nearest"});
		addEventListener("click", window.guard = event => {
			if (!(missed = !find()?.contains(event.target))) return;
			event.preventDefault();
			event.stopImmediatePropagation();
		}, {capture: true, once: true});
		const box = e?.getBoundingClientRect() ?? new DOMRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(() => %s)`
	for range 10 {
		b.see(selector, text)
		at := evaluate[[2]float64](b, fmt.Sprintf(aim, showing(selector, text)))
		run(b, chromedp.MouseClickXY(at[0], at[1]))
		if !evaluate[bool](b, `removeEventListener("click", guard, true), missed`) {
			return
		}
	}
	b.t.Fatalf("something covers %s with the text %q", selector, text)
}

// wantQuiet checks that the page has asked only its origin for anything, and
// that the console holds nothing but what has one of the expected texts.
func (b *browser) wantQuiet(origin string, expected ...string) {
	b.t.Helper()
	evaluate[bool](b, `console.info("the end"), true`)
	isLast := func(complaint string) bool { return strings.Contains(complaint, "the end") }
	for deadline := time.Now().Add(pageLimit); !slices.ContainsFunc(b.console(), isLast); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatal("the console is not being heard")
		}
	}
	b.mu.Lock()
	complaints, requests := b.complaints, slices.Clone(b.requests)
	b.complaints = nil
	b.mu.Unlock()

	for _, complaint := range slices.DeleteFunc(complaints, isLast) {
		if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(complaint, text) }) {
			b.t.Errorf("the console has %s", complaint)
		}
	}
	if !slices.Contains(requests, origin+"/api/v1/events") {
		b.t.Errorf("the requests are not being heard: %q", requests)
	}
	for _, url := range requests {
		if !strings.HasPrefix(url, origin+"/") && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}
