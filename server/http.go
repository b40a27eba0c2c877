package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// httpServer's write timeout outlasts an agent's wait for a step. Downloads set
// their own, by their size.
func (d *daemon) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:        d.loggingPanics(handler),
		ReadTimeout:    30 * time.Second,
		WriteTimeout:   2 * time.Minute,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(d.Log.Handler(), slog.LevelDebug),
	}
}

// loggingPanics keeps a panic from hiding among net/http's complaints about clients, which are logged only for debugging.
func (d *daemon) loggingPanics(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				d.Log.Error("a request has met a bug; please report it", "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
			}
			panic(http.ErrAbortHandler)
		}()
		handler.ServeHTTP(w, r)
	})
}

// serveHTTP stops without draining, since every client retries.
func serveHTTP(ctx context.Context, listener net.Listener, server *http.Server) error {
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// countUnreadable calls count for each connection that ends without one request
// that could be read. net/http answers those itself, and tells nobody.
func countUnreadable(server *http.Server, count func()) {
	type key struct{}
	var understood sync.Map // net.Conn: *atomic.Bool
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		flag := new(atomic.Bool)
		understood.Store(conn, flag)
		return context.WithValue(ctx, key{}, flag)
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Context().Value(key{}).(*atomic.Bool).Store(true)
		handler.ServeHTTP(w, r)
	})
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state != http.StateClosed {
			return
		}
		if flag, _ := understood.LoadAndDelete(conn); !flag.(*atomic.Bool).Load() {
			count()
		}
	}
}
