package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func tokenCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:     "token",
		Short:   "Create, list, revoke and resume the API's tokens",
		Example: "  pilotlight token create wall-screen\n  pilotlight token list\n  pilotlight token revoke wall-screen",
	}
	parent.AddCommand(tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand(), tokenResumeCommand())
	return parent
}

func tokenCreateCommand() *cobra.Command {
	var format string
	role := inventory.ReadOnly
	cmd := &cobra.Command{
		Use:               "create NAME",
		Short:             "Make a token, and print its secret this once",
		Example:           "  pilotlight token create wall-screen\n  pilotlight token create ci --role admin > ci.token",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	formatFlag(cmd, &format)
	choiceFlag(cmd, &role, "role", "", "what it may do", inventory.ReadOnly, inventory.Admin)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		if err := makeOutputPrivate(cmd); err != nil {
			return err
		}
		secret, err := daemon.MakeToken(cmd.Context(), args[0], role)
		if err != nil {
			return err
		}
		made := struct {
			inventory.Token
			Secret string `json:"token"`
		}{inventory.Token{Name: args[0], Role: role}, secret}
		return show(cmd, format, made, func(t *term.Table) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Made the %s token %s. Its secret, for PILOTLIGHT_TOKEN, is shown only now.\n", role, made.Name)
			t.Row(secret)
		})
	})
}

func tokenListCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  pilotlight token list",
		Args:    cobra.NoArgs,
	}
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		tokens, err := daemon.Tokens(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, format, listOf(tokens), func(t *term.Table) {
			t.Header("NAME", "ROLE", "CREATED", "STATE")
			for _, token := range tokens {
				state := "active"
				if token.Suspended {
					state = "suspended by a restore; resume or revoke it"
				}
				t.Row(token.Name, string(token.Role), t.When(token.Created), state)
			}
		})
	})
}

func tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "revoke NAME",
		Short:             "End a token at once",
		Example:           "  pilotlight token revoke ci --yes",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(fromDaemon(revocableTokens)),
	}
	yesFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		tokens, err := daemon.Tokens(cmd.Context())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(tokens, func(token inventory.Token) bool { return token.Name == args[0] })
		if i < 0 {
			return fmt.Errorf("there is no token named %q; see `pilotlight token list`", args[0])
		}
		question := fmt.Sprintf("Revoke the %s token %s, and lock out whatever uses it?", tokens[i].Role, args[0])
		if !isBuiltIn(tokens[i]) { // The daemon refuses that one, and says why.
			if err := confirm(cmd, "the token still works", question); err != nil {
				return err
			}
		}
		if err := daemon.RevokeToken(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), args[0]+": revoked")
		return err
	})
}

func tokenResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "resume NAME",
		Short:             "Let an admin token that a restore has suspended work again",
		Example:           "  pilotlight token resume ci",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(fromDaemon(revocableTokens)),
	}
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		if err := daemon.ResumeToken(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), args[0]+": active")
		return err
	})
}

func isBuiltIn(token inventory.Token) bool { return token.Created.IsZero() }

func revocableTokens(ctx context.Context, daemon *client.Client) (names []string) {
	tokens, _ := daemon.Tokens(ctx)
	for _, token := range tokens {
		if !isBuiltIn(token) {
			names = append(names, token.Name)
		}
	}
	return names
}
