package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// The fields of a line of passwd and of group.
const (
	fieldID      = 2
	fieldMembers = 3
	fieldGecos   = 4
	fieldHome    = 5
	fieldShell   = 6
)

// noPassword matches none, and does not lock the account for SSH.
const noPassword = "*"

// lookUp returns an account's fields, or nil. It asks getent, since most of Flatcar's accounts are not in /etc.
func (r *run) lookUp(ctx context.Context, database, name string) []string {
	line, err := r.Run(ctx, "getent", database, "--", name)
	if fields := strings.Split(strings.TrimSpace(string(line)), ":"); err == nil && len(fields) > fieldMembers {
		return fields
	}
	return nil
}

func (r *run) idOf(ctx context.Context, database string, id *int, name *string, fallback int) (int, error) {
	if id != nil || util.NilOrEmpty(name) {
		return *cmp.Or(id, &fallback), nil
	}
	fields := r.lookUp(ctx, database, *name)
	if fields == nil {
		return 0, fmt.Errorf("there is no %q in %s", *name, database)
	}
	return strconv.Atoi(fields[fieldID])
}

// shipped returns the accounts that Flatcar comes with, by name.
func (r *run) shipped(database string) map[string][]string {
	accounts := map[string][]string{}
	for _, dir := range []string{"/usr/share/baselayout", imageDir + "/etc"} {
		for line := range strings.Lines(r.Read(path.Join(dir, database))) {
			if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > fieldMembers {
				accounts[fields[0]] = fields
			}
		}
	}
	return accounts
}

// history is one account in the new description and in the old ones.
type history[T any] struct {
	name string
	next *T
	olds []T
}

// changedAccounts lists those that are not the same in all descriptions.
func changedAccounts[T interface{ Key() string }](r *run, of func(ignition.Description) []T) (changed []history[T]) {
	names := collect.Map(slices.Concat(of(r.next), collect.Flat(r.olds, of)), T.Key)
	for _, name := range collect.Unique(names) {
		named := func(account T) bool { return account.Key() == name }
		h := history[T]{name: name, olds: collect.Filter(collect.Flat(r.olds, of), named)}
		if next, wanted := collect.Find(of(r.next), named); wanted {
			h.next = &next
		}
		if len(h.olds) < len(r.olds) || slices.ContainsFunc(h.olds, func(old T) bool { return !same(&old, h.next) }) {
			changed = append(changed, h)
		}
	}
	return changed
}

func (r *run) changedUsers() []history[types.PasswdUser] {
	return changedAccounts(r, func(d ignition.Description) []types.PasswdUser { return d.Passwd.Users })
}

func (r *run) changedGroups() []history[types.PasswdGroup] {
	return changedAccounts(r, func(d ignition.Description) []types.PasswdGroup { return d.Passwd.Groups })
}

// addAccounts comes before the files, which may belong to them.
func (r *run) addAccounts(ctx context.Context) error {
	for _, h := range r.changedGroups() {
		if h.next != nil && !util.IsFalse(h.next.ShouldExist) {
			if err := r.setGroup(ctx, *h.next); err != nil {
				return fmt.Errorf("the group %s: %w", h.name, err)
			}
		}
	}
	for _, h := range r.changedUsers() {
		// One of Flatcar's own, such as core, goes back to how it came.
		if h.next == nil && r.shipped("passwd")[h.name] != nil {
			h.next = &types.PasswdUser{Name: h.name}
		}
		if h.next != nil && !util.IsFalse(h.next.ShouldExist) {
			if err := r.setUser(ctx, h); err != nil {
				return fmt.Errorf("the user %s: %w", h.name, err)
			}
		}
	}
	return nil
}

// removeAccounts leaves home directories, which may hold a person's data.
func (r *run) removeAccounts(ctx context.Context) (err error) {
	for _, h := range r.changedUsers() {
		gone := h.next == nil && r.shipped("passwd")[h.name] == nil || h.next != nil && util.IsFalse(h.next.ShouldExist)
		if gone && r.lookUp(ctx, "passwd", h.name) != nil {
			keysErr := r.setKeys(ctx, h.name, nil)
			_, userErr := r.Run(ctx, "userdel", "--force", "--", h.name)
			err = errors.Join(err, keysErr, userErr)
		}
	}
	for _, h := range r.changedGroups() {
		gone := h.next == nil && r.shipped("group")[h.name] == nil || h.next != nil && util.IsFalse(h.next.ShouldExist)
		if gone && r.lookUp(ctx, "group", h.name) != nil {
			_, groupErr := r.Run(ctx, "groupdel", "--", h.name)
			err = errors.Join(err, groupErr)
		}
	}
	return err
}

// flags is a command line in the making.
type flags []string

func (f *flags) when(set *bool, flag string) {
	if util.IsTrue(set) {
		*f = append(*f, flag)
	}
}

func (f *flags) text(flag string, value *string) {
	if value != nil {
		*f = append(*f, flag, *value)
	}
}

func (f *flags) number(flag string, value *int) {
	if value != nil {
		*f = append(*f, flag, strconv.Itoa(*value))
	}
}

func nonEmpty(value *string) *string {
	if util.NilOrEmpty(value) {
		return nil
	}
	return value
}

func (r *run) setGroup(ctx context.Context, g types.PasswdGroup) error {
	program, args := "groupmod", flags{"--password", *cmp.Or(nonEmpty(g.PasswordHash), new(noPassword))}
	if r.lookUp(ctx, "group", g.Name) == nil {
		program = "groupadd"
		args.when(g.System, "--system")
	}
	args.number("--gid", g.Gid)
	_, err := r.Run(ctx, program, append(args, "--", g.Name)...)
	return err
}

func (r *run) setUser(ctx context.Context, h history[types.PasswdUser]) error {
	u, present := r.withDefaults(ctx, h), r.lookUp(ctx, "passwd", h.name)
	program, args := "usermod", flags{}
	if present == nil {
		program, u.PasswordHash = "useradd", cmp.Or(u.PasswordHash, new(noPassword))
		args.text("--home-dir", nonEmpty(u.HomeDir))
		args = append(args, map[bool]string{true: "--no-create-home", false: "--create-home"}[util.IsTrue(u.NoCreateHome)])
		args.when(u.NoUserGroup, "--no-user-group")
		args.when(u.System, "--system")
		args.when(u.NoLogInit, "--no-log-init")
	} else if util.NotEmpty(u.HomeDir) && *u.HomeDir != present[fieldHome] {
		args = append(args, "--home", *u.HomeDir, "--move-home")
	}
	if u.PasswordHash != nil {
		args = append(args, "--password", cmp.Or(*u.PasswordHash, noPassword))
	}
	if u.Groups != nil {
		args = append(args, "--groups", strings.Join(collect.Map(u.Groups, func(g types.Group) string { return string(g) }), ","))
	}
	args.number("--uid", u.UID)
	args.text("--comment", u.Gecos)
	args.text("--gid", nonEmpty(u.PrimaryGroup))
	args.text("--shell", nonEmpty(u.Shell))
	if len(args) > 0 {
		if _, err := r.Run(ctx, program, append(args, "--", h.name)...); err != nil {
			return err
		}
	}
	// A user who was dropped and is back may have another ID than the home that was left.
	if home := "/home/" + h.name; present == nil && util.NilOrEmpty(u.HomeDir) {
		if left, _ := fileutil.ReadEntry(r.Path(home)); left != nil && left.Mode.IsDir() && left.UID != 0 {
			if _, err := r.Run(ctx, "chown", "--recursive", "--from", strconv.Itoa(left.UID), "--", h.name+":", r.Path(home)); err != nil {
				return err
			}
		}
	}
	hadKeys := slices.ContainsFunc(h.olds, func(old types.PasswdUser) bool { return len(old.SSHAuthorizedKeys) > 0 })
	if len(u.SSHAuthorizedKeys) == 0 && !hadKeys {
		return nil
	}
	return r.setKeys(ctx, h.name, u.SSHAuthorizedKeys)
}

// withDefaults spells out each setting that an old description gave and the new one leaves out, so that it is undone.
func (r *run) withDefaults(ctx context.Context, h history[types.PasswdUser]) types.PasswdUser {
	u := *h.next
	shipped := slices.Concat(r.shipped("passwd")[h.name], make([]string, fieldShell+1))
	for _, old := range h.olds {
		if old.PasswordHash != nil {
			u.PasswordHash = cmp.Or(u.PasswordHash, new(noPassword))
		}
		if old.Gecos != nil {
			u.Gecos = cmp.Or(u.Gecos, &shipped[fieldGecos])
		}
		if old.Shell != nil && u.Shell == nil {
			u.Shell = new(cmp.Or(shipped[fieldShell], r.defaultShell(ctx)))
		}
		if old.PrimaryGroup != nil && u.PrimaryGroup == nil && r.lookUp(ctx, "group", h.name) != nil {
			u.PrimaryGroup = &h.name
		}
		if len(old.Groups) > 0 && len(u.Groups) == 0 {
			u.Groups = []types.Group{}
			for name, fields := range collect.InOrder(r.shipped("group")) {
				if slices.Contains(strings.Split(fields[fieldMembers], ","), h.name) && r.hasGroupInEtc(name) {
					u.Groups = append(u.Groups, types.Group(name))
				}
			}
		}
	}
	return u
}

// hasGroupInEtc is false of the groups that usermod cannot change.
func (r *run) hasGroupInEtc(name string) bool {
	return strings.Contains("\n"+r.Read("/etc/group"), "\n"+name+":")
}

func (r *run) defaultShell(ctx context.Context) string {
	defaults, _ := r.Run(ctx, "useradd", "--defaults")
	_, rest, _ := strings.Cut(string(defaults), "SHELL=")
	shell, _, _ := strings.Cut(rest, "\n")
	return shell
}

// setKeys leaves an empty fragment for no keys: without any, update-ssh-keys revokes nothing.
func (r *run) setKeys(ctx context.Context, user string, keys []types.SSHAuthorizedKey) error {
	fields := r.lookUp(ctx, "passwd", user)
	if len(fields) <= fieldHome {
		return fmt.Errorf("there is no %q in passwd", user)
	}
	if len(keys) == 0 && !r.Has(path.Join(fields[fieldHome], IgnitionKeys)) {
		return nil
	}
	home, err := os.OpenRoot(r.Path(fields[fieldHome]))
	if err != nil {
		return err
	}
	defer home.Close()
	if err := WriteKeys(home, IgnitionKeys, collect.Map(keys, func(key types.SSHAuthorizedKey) string { return string(key) })); err != nil {
		return err
	}
	_, err = r.Run(ctx, "update-ssh-keys", "-u", user)
	return err
}
