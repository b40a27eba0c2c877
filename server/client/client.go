// Package client calls Pilotlight's operator API. The CLI uses nothing else.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// callTimeout is longer than the daemon gives the slowest BMC.
const callTimeout = 2 * time.Minute

// Options say how to reach a daemon. Whatever is empty is read from DataDir,
// which works on the appliance itself. That daemon is called by TLS, whatever the URL's
// scheme, and is sent no token until it has been verified against its ca.crt.
type Options struct {
	URL   string
	Token string
	// CAFile is the daemon's ca.crt, for a URL with TLS.
	CAFile  string
	DataDir string
}

// Client calls one daemon. It is safe for concurrent use.
type Client struct {
	url, token string
	isLocal    bool
	http       *http.Client
}

// New does not contact the daemon.
func New(opts Options) (*Client, error) {
	dataDir := cmp.Or(opts.DataDir, inventory.DefaultDataDir)
	local := func(name string) (string, error) {
		content, err := os.ReadFile(filepath.Join(dataDir, name))
		return strings.TrimSpace(string(content)), err
	}
	localURL, _ := local(wire.URLFile)
	localURL = cmp.Or(localURL, "http://"+inventory.DefaultListen)
	opts.Token = strings.TrimSpace(opts.Token)
	caFile := cmp.Or(opts.CAFile, filepath.Join(dataDir, wire.CAFile))
	_, err := os.Stat(filepath.Join(dataDir, wire.CAFile))
	// A token that is given with no URL is for the data directory's daemon too, if that can be verified.
	isLocal := opts.Token == "" || opts.URL == "" && err == nil
	opts.URL = strings.TrimSuffix(cmp.Or(opts.URL, localURL), "/")
	if opts.Token == "" {
		if opts.URL != localURL && !onLoopback(opts.URL) {
			return nil, fmt.Errorf("no token for %s; set PILOTLIGHT_TOKEN, since admin.token is never sent to another host", opts.URL)
		}
		if opts.Token, err = local(wire.TokenFile); err != nil {
			return nil, fmt.Errorf("no token (%w); run as root on the appliance, with the daemon's --data-dir, "+
				"or set PILOTLIGHT_URL and PILOTLIGHT_TOKEN", err)
		}
	}

	transport := new(http.Transport)
	if isLocal {
		opts.URL = withTLS(opts.URL)
		transport.TLSClientConfig, err = localTLS(caFile, opts.CAFile == "")
	} else {
		transport.TLSClientConfig, err = remoteTLS(caFile, opts.CAFile != "")
	}
	if err != nil {
		return nil, err
	}
	return &Client{opts.URL, opts.Token, isLocal, &http.Client{Transport: transport}}, nil
}

// Error is a refusal by the daemon: an RFC 9457 problem document.
type Error struct {
	// Status is HTTP's. 412 means that someone else wrote first.
	Status int          `json:"status"`
	Detail string       `json:"detail"`
	Fields []FieldError `json:"errors"`
}

// FieldError names one bad field, as in "body.macs[0]".
type FieldError struct {
	Location string `json:"location"`
	Message  string `json:"message"`
}

func (e *Error) Error() string {
	message := e.Detail
	for _, field := range e.Fields {
		message += strings.TrimSuffix("; "+field.Location, "; ") + ": " + field.Message
	}
	return message
}

// absent stands for the tag of what does not exist yet.
const absent = "absent"

// request is one call. Its body is sent as JSON unless it is a reader, and its tag, if any, in If-Match.
type request struct {
	method, path string
	body         any
	tag          string
	timeout      time.Duration
}

func get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, request{method: http.MethodGet, path: path})
}

func list[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	answer, err := get[wire.List[T]](ctx, c, path)
	return answer.Items, err
}

func post[Out any](ctx context.Context, c *Client, path string, body any) (Out, error) {
	return call[Out](ctx, c, request{method: http.MethodPost, path: path, body: body})
}

func del[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return call[Out](ctx, c, request{method: http.MethodDelete, path: path})
}

func call[Out any](ctx context.Context, c *Client, r request) (Out, error) {
	out, _, err := callTagged[Out](ctx, c, r)
	return out, err
}

func callTagged[Out any](ctx context.Context, c *Client, r request) (out Out, tag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.timeout, callTimeout))
	defer cancel()
	response, err := c.send(ctx, r)
	if err != nil {
		return out, "", err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&out)
	return out, cmp.Or(response.Header.Get("ETag"), absent), err
}

// send returns a response only if it is a success.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	body, isStream := r.body.(io.Reader)
	contentType := "application/x-tar"
	if !isStream && r.body != nil {
		text, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body, contentType = bytes.NewReader(text), "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, r.method, c.url+wire.Prefix+r.path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if r.tag == absent {
		request.Header.Set("If-None-Match", "*")
	} else if r.tag != "" {
		request.Header.Set("If-Match", r.tag)
	}
	return c.do(request)
}

func (c *Client) do(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if c.isLocal && unverified(err) {
		return nil, fmt.Errorf("cannot reach the daemon at %s: the program on that port cannot be verified against ca.crt (%w), "+
			"so the token was not sent; see what it is with `ss -lntp`, and restart the daemon if it is an older release",
			c.url, errors.Unwrap(err))
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the daemon at %s: %w", c.url, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
		return response, nil
	}
	defer response.Body.Close()
	problem := new(Error)
	if json.NewDecoder(response.Body).Decode(problem) != nil || problem.Detail == "" {
		return nil, &Error{Status: response.StatusCode, Detail: fmt.Sprintf("%s answered %s", request.URL, response.Status)}
	}
	return nil, problem
}
