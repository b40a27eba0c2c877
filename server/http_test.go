package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPanicInAHandlerIsLoggedAsAnError(t *testing.T) {
	var logged strings.Builder
	d := &daemon{Options: Options{Log: slog.New(slog.NewTextHandler(&logged, nil))}}
	defer func() {
		if recover() == nil || !strings.Contains(logged.String(), "level=ERROR") || !strings.Contains(logged.String(), "panic=broken") {
			t.Errorf("the request went on, or the log has only %q", &logged)
		}
	}()
	handler := d.httpServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") })).Handler
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
}
