package download

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// shortPause is waited out. A longer one fails the download, and others go on meanwhile.
	shortPause = 10 * time.Second
	// A server that names no time gets defaultPause, and none gets more than longestPause.
	defaultPause = time.Minute
	longestPause = 6 * time.Hour
)

// rateLimitTransport sends nothing to a host that has asked for a pause, until the pause ends.
type rateLimitTransport struct {
	http.RoundTripper
	pausedUntil sync.Map // host: time.Time
}

// rateLimitError is a host's request for a pause.
type rateLimitError struct {
	host  string
	until time.Time
}

func (e *rateLimitError) Error() string {
	return fmt.Sprintf("%s limits its rate, so no request is sent until %s; a login or a mirror may raise the limit",
		e.host, e.until.UTC().Format(time.TimeOnly+" MST"))
}

func (t *rateLimitTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	const tries = 3
	host := request.URL.Host
	for try := 0; ; try++ {
		stored, _ := t.pausedUntil.Load(host)
		until, _ := stored.(time.Time)
		if time.Until(until) > shortPause || try == tries || try > 0 && request.Body != nil {
			return nil, &rateLimitError{host, until}
		}
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(time.Until(until)):
		}

		response, err := t.RoundTripper.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		pause, asked := pauseAskedBy(response)
		if !asked {
			return response, nil
		}
		response.Body.Close()
		t.pausedUntil.Store(host, time.Now().Add(min(pause, longestPause)))
	}
}

func pauseAskedBy(response *http.Response) (time.Duration, bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date), true
	}
	return defaultPause, response.StatusCode == http.StatusTooManyRequests
}
