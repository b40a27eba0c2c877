package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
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
	role := inventory.ReadOnly
	cmd := &cobra.Command{
		Use:               "create NAME",
		Short:             "Create a token, and print its secret, which is shown only once",
		Example:           "  pilotlight token create wall-screen\n  pilotlight token create ci --role admin > ci.token",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	formatFlag(cmd)
	choiceFlag(cmd, &role, "role", "", "what the token may do", inventory.ReadOnly, inventory.Admin)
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
		return show(cmd, made, func(t *term.Table) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Made the %s token %s. Its secret, for PILOTLIGHT_TOKEN, is shown only now.\n", role, made.Name)
			t.Row(secret)
		})
	})
}

func tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secrets",
	}
	return withList(cmd, (*client.Client).Tokens, listLayout[inventory.Token]{
		header: []string{"NAME", "ROLE", "CREATED", "STATE"},
		row: func(t *term.Table, token inventory.Token) {
			state := "active"
			if token.Suspended {
				state = "suspended by a restore; resume or revoke it"
			}
			t.Row(token.Name, string(token.Role), t.When(token.Created), state)
		},
	})
}

func tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token, with immediate effect",
		Example: "  pilotlight token revoke ci --yes",
	}
	oneArgument(cmd, fromDaemon((*client.Client).Tokens, revocableTokens))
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
		if !isBuiltIn(tokens[i]) { // The daemon refuses to revoke a built-in token, and says why.
			if err := confirm(cmd, question, "the token still works"); err != nil {
				return err
			}
		}
		if err := daemon.RevokeToken(cmd.Context(), args[0]); err != nil {
			return err
		}
		return printResult(cmd, "%s: revoked", args[0])
	})
}

func tokenResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume NAME",
		Short:   "Reactivate an admin token that a restore has suspended",
		Example: "  pilotlight token resume ci",
	}
	oneArgument(cmd, fromDaemon((*client.Client).Tokens, revocableTokens))
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		if err := daemon.ResumeToken(cmd.Context(), args[0]); err != nil {
			return err
		}
		return printResult(cmd, "%s: active", args[0])
	})
}

func isBuiltIn(token inventory.Token) bool { return token.Created.IsZero() }

func revocableTokens(tokens []inventory.Token) []string {
	return collect.Map(slices.DeleteFunc(tokens, isBuiltIn), func(token inventory.Token) string { return token.Name })
}
