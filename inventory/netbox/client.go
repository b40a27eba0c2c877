// Package netbox reads servers from the REST API of NetBox 3.6 or later. It sends nothing but GET.
package netbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// The limits.
const (
	maxAnswerBytes = 16 << 20
	maxTotalBytes  = 256 << 20
	maxDevices     = 10_000
	maxObjects     = 200_000
	answerTimeout  = time.Minute
	totalTimeout   = 10 * time.Minute
)

// Server says where NetBox is, and how to call it.
type Server struct {
	// URL is that of NetBox's home page or of its API, with any base path.
	URL   string
	Token string
	// Roots are the authorities to trust. The default is the host's.
	Roots *x509.CertPool
	// AllowHTTP lets the token travel unencrypted to a host other than this one.
	AllowHTTP bool
}

type client struct {
	api           *url.URL
	authorization string
	transport     *http.Transport
	bytesRead     int
}

var tokenShape = regexp.MustCompile(`^(?i:(?:Token|Bearer) +)?([!-~]{1,512})$`)

// newClient quotes neither the URL nor the token in an error: either may be the other, misplaced.
func newClient(s Server) (*client, error) {
	base, err := url.Parse(s.URL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "https" && base.Scheme != "http":
		return nil, errors.New("--netbox needs a URL such as https://netbox.example.com")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("--netbox needs the URL of NetBox's home page, with no login and no query")
	}
	onLoopback := base.Hostname() == "localhost" || net.ParseIP(base.Hostname()).IsLoopback()
	if base.Scheme == "http" && !onLoopback && !s.AllowHTTP {
		return nil, fmt.Errorf("the token would travel to %s unencrypted; use https, or pass --allow-http", base.Host)
	}
	token := tokenShape.FindStringSubmatch(strings.TrimSpace(s.Token))
	if token == nil {
		return nil, errors.New("the NetBox token must be one word of at most 512 ASCII characters")
	}

	c := &client{
		api:           base.JoinPath("api"),
		authorization: "Token " + token[1],
		transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: s.Roots}},
	}
	if strings.HasSuffix(strings.TrimRight(base.Path, "/"), "/api") {
		c.api = base
	}
	if strings.HasPrefix(token[1], "nbt_") {
		c.authorization = "Bearer " + token[1]
	}
	// A proxy only tunnels https, but would read the token in plain http.
	if base.Scheme == "https" {
		c.transport.Proxy = http.ProxyFromEnvironment
	}
	return c, nil
}

// get returns the body of an answer in JSON.
func (c *client) get(ctx context.Context, path string, query url.Values) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer within %v", answerTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api.JoinPath(path).String()+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.authorization)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "pilotlight")
	response, err := (&http.Client{
		Transport:     c.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}).Do(request)
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return nil, errors.New("the certificate is from an unknown authority, so the token was not sent; name the authority with --ca-file")
	} else if err != nil {
		return nil, cmp.Or(context.Cause(ctx), errors.Unwrap(err)) // The wrapper repeats the whole query.
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	c.bytesRead += len(body)
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, c.refusal(response, body)
	case err != nil:
		return nil, fmt.Errorf("the answer broke off: %w", cmp.Or(context.Cause(ctx), err))
	case len(body) > maxAnswerBytes:
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswerBytes>>20)
	case c.bytesRead > maxTotalBytes:
		return nil, fmt.Errorf("the answers add up to more than %d MiB; choose fewer devices", maxTotalBytes>>20)
	case !json.Valid(body):
		return nil, errors.New("the answer is not JSON; " + notTheAPI)
	}
	return body, nil
}

const notTheAPI = "check the URL and its base path, and that no login page stands in front of NetBox's /api/"

// refusal explains an answer other than 200.
func (c *client) refusal(response *http.Response, body []byte) error {
	var said struct{ Detail string }
	isJSON := json.Unmarshal(body, &said) == nil
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	if code == http.StatusBadRequest && isJSON {
		said.Detail = string(body) // It has a message for each parameter.
	}
	if said.Detail != "" {
		status += fmt.Sprintf(" (%.200q)", c.redact(said.Detail))
	}

	target, err := response.Location()
	switch {
	case code/100 == 3 && err == nil:
		return fmt.Errorf("%s to %.200q, which is not followed, since the token goes only to the URL that you gave; %s",
			status, c.redact(target.Scheme+"://"+target.Host+target.Path), notTheAPI)
	case code == http.StatusTooManyRequests:
		wait, err := time.ParseDuration(response.Header.Get("Retry-After") + "s")
		if err != nil {
			return fmt.Errorf("%s; try again later", status)
		}
		return fmt.Errorf("%s; try again in %v", status, wait)
	case code >= http.StatusInternalServerError:
		return fmt.Errorf("%s; NetBox or its proxy has failed, so see their logs or try again later", status)
	case isJSON && (code == http.StatusUnauthorized || code == http.StatusForbidden):
		return fmt.Errorf("%s; the token must be valid from this address, and its user must be able to view "+
			"devices, interfaces, IP addresses, sites, racks and tags", status)
	}
	return fmt.Errorf("%s; %s", status, notTheAPI)
}

// redact hides the token in a text from the server, which may quote the request.
// A v2 token is a public key, a dot and the secret.
func (c *client) redact(text string) string {
	secret := c.authorization[strings.LastIndexAny(strings.TrimRight(c.authorization, "."), " .")+1:]
	return strings.ReplaceAll(text, secret, "[token]")
}
