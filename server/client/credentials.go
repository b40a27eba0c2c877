package client

import (
	"context"
	"net/url"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]inventory.Token, error) {
	return list[inventory.Token](ctx, c, "/tokens")
}

// MakeToken returns the secret of a new token, which cannot be retrieved again.
func (c *Client) MakeToken(ctx context.Context, name string, role inventory.Access) (string, error) {
	made, err := post[wire.NewToken](ctx, c, "/tokens", wire.TokenRequest{Name: name, Role: role})
	return made.Secret, err
}

// RevokeToken ends a token at once, and any stream that it has open.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, err := del[inventory.Token](ctx, c, "/tokens/"+url.PathEscape(name))
	return err
}

// ResumeToken lets a token that a restore has suspended work again.
func (c *Client) ResumeToken(ctx context.Context, name string) error {
	_, err := post[inventory.Token](ctx, c, "/tokens/"+url.PathEscape(name)+"/resume", nil)
	return err
}

// KubeconfigOptions say whom a kubeconfig is for. With no User, it is an administrator's.
type KubeconfigOptions struct {
	User     string
	Groups   []string
	Lifetime time.Duration
}

// Kubeconfig returns a new kubeconfig.
func (c *Client) Kubeconfig(ctx context.Context, opts KubeconfigOptions) (string, error) {
	body := wire.KubeconfigRequest{LifetimeSeconds: int64(opts.Lifetime.Seconds()), User: opts.User, Groups: opts.Groups}
	issued, err := post[wire.Kubeconfig](ctx, c, "/kubeconfig", body)
	return issued.Kubeconfig, err
}
