package registry

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"coppice.dev/coppice/internal/redact"
	"coppice.dev/coppice/internal/release"
	"coppice.dev/coppice/internal/settings"
	"coppice.dev/coppice/internal/transfer"
)

const author = "coppice@coppice.invalid"

// workspace is a scratch repository whose remote is the site's.
type workspace struct {
	settings.Git
	dir string
	// config is arguments for every git command, and env its environment.
	config, env []string
}

// inGit runs work in a new workspace.
func inGit(ctx context.Context, remote settings.Git, work func(*workspace) error) error {
	dir, err := os.MkdirTemp("", "coppice-git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w := &workspace{Git: remote, dir: dir}
	if err = w.prepare(ctx); err == nil {
		err = work(w)
	}
	if err == nil {
		return nil
	}
	var advice string
	switch text := err.Error(); {
	case errors.Is(err, exec.ErrNotFound):
		advice = "\nInstall git"
	case strings.Contains(text, "Authentication failed"), strings.Contains(text, "could not read Username"), strings.Contains(text, "error: 403"):
		advice = "\nSet registry.git.username and registry.git.password in coppice.yaml, to an account that may push"
	case strings.Contains(text, "[remote rejected]"):
		advice = "\nThe server's rules refuse it. Let the account push unsigned commits by " + author + " to the branches under " + cmp.Or(remote.Prefix, settings.DefaultGitPrefix) + "/"
	case strings.Contains(text, "certificate"):
		advice = "\nSet registry.git.ca in coppice.yaml to the certificate of its authority"
	}
	return fmt.Errorf("cannot push to the Git repository %s: %w%s", remote.URL, err, advice)
}

func (w *workspace) prepare(ctx context.Context) error {
	address, err := url.Parse(w.URL)
	if err != nil {
		return errors.New("registry.git.url is no URL")
	}
	// In a hook or a CI job, these would point git at the caller's repository, or have it print the password.
	w.env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !slices.ContainsFunc([]string{"GIT_SSL_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_ASKPASS="},
			func(kept string) bool { return strings.HasPrefix(variable, kept) })
	})
	w.env = append(w.env, "GIT_DIR="+w.dir, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C", "GIT_DEFAULT_HASH=sha1",
		"GIT_AUTHOR_NAME=coppice", "GIT_AUTHOR_EMAIL="+author, "GIT_COMMITTER_NAME=coppice", "GIT_COMMITTER_EMAIL="+author)
	set := func(key, value string) { w.config = append(w.config, "-c", key+"="+value) }
	set("core.hooksPath", os.DevNull)
	set("maintenance.auto", "false")
	// The user's own settings may ask for a key, which the server need not take.
	set("push.gpgSign", "false")
	// A server that stops answering must not hold up an apply for good.
	set("http.lowSpeedLimit", "1")
	set("http.lowSpeedTime", "120")
	if ip, err := netip.ParseAddr(address.Hostname()); err == nil && ip.IsLoopback() {
		set("http.proxy", "")
	}
	if w.Username != "" {
		// The password is in no argument and no file, and goes to no other host.
		set("credential.helper", "")
		set("credential."+address.Scheme+"://"+address.Host+".helper", `!f() { printf 'username=%s\npassword=%s\n' "$COPPICE_GIT_USERNAME" "$COPPICE_GIT_PASSWORD"; }; f`)
		w.env = append(w.env, "COPPICE_GIT_USERNAME="+w.Username, "COPPICE_GIT_PASSWORD="+w.Password)
	}
	if w.CA != "" {
		file := filepath.Join(w.dir, "ca.crt")
		if err := os.WriteFile(file, []byte(w.CA), 0o600); err != nil {
			return err
		}
		w.env = append(w.env, "GIT_SSL_CAINFO="+file)
	}
	_, err = w.git(ctx, "init", "--quiet", "--bare", "--template=")
	return err
}

func (w *workspace) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(w.config, args)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, time.Second
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		// A server may repeat what it was sent.
		said := redact.New(w.Password).Text(string(exit.Stderr))
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("git %s: %s", args[0], strings.Join(strings.Fields(said), " ")))
	}
	return strings.TrimSpace(string(out)), err
}

// busy matches what git says of a server that is busy, or that dropped the connection.
var busy = regexp.MustCompile(`(error:|HTTP) (408|429|50[0234])\b|Connection reset|Empty reply|early EOF|unexpected disconnect`)

// remote runs a command that reaches the server, and is safe to repeat. git does not tell how long a server asks to wait.
func (w *workspace) remote(ctx context.Context, args ...string) (string, error) {
	for pause := 250 * time.Millisecond; ; pause *= 4 {
		out, err := w.git(ctx, args...)
		if err == nil || !busy.MatchString(err.Error()) || pause > 4*time.Second {
			return out, err
		}
		if err := transfer.Pause(ctx, nil, pause); err != nil {
			return "", err
		}
	}
}

// check pushes an empty commit to a new branch, as a dry run.
func (w *workspace) check(ctx context.Context, repository string) error {
	tree, err := w.git(ctx, "mktree")
	if err != nil {
		return err
	}
	commit, err := w.git(ctx, "commit-tree", "-m", "Check", tree)
	if err == nil {
		_, err = w.remote(ctx, "push", "--dry-run", "--", w.URL, commit+":refs/heads/"+cmp.Or(w.Prefix, settings.DefaultGitPrefix)+"/"+repository+"-check")
	}
	return err
}

// push merges a release's commit into its branch, so that the branch's first
// parents are the releases in the order of their delivery. It never forces.
func (w *workspace) push(ctx context.Context, artifact *release.Artifact) error {
	if err := w.store(artifact.Commit); err != nil {
		return err
	}
	branch := "refs/heads/" + artifact.Digest.Branch
	head, err := w.fetch(ctx, branch)
	for attempts := 3; err == nil; attempts-- {
		if err = w.advance(ctx, branch, head, artifact); err == nil {
			break
		}
		// Only a branch that someone has moved meanwhile is worth another try.
		if moved, fetchErr := w.fetch(ctx, branch); fetchErr == nil && moved != head && attempts > 1 {
			head, err = moved, nil
		}
	}
	return err
}

// fetch returns the head of a branch, or "" if there is no such branch.
func (w *workspace) fetch(ctx context.Context, branch string) (string, error) {
	if listed, err := w.remote(ctx, "ls-remote", "--", w.URL, branch); err != nil || listed == "" {
		return "", err
	}
	if _, err := w.remote(ctx, "fetch", "--quiet", "--no-tags", "--", w.URL, branch); err != nil {
		return "", err
	}
	return w.git(ctx, "rev-parse", "FETCH_HEAD")
}

func (w *workspace) advance(ctx context.Context, branch, head string, artifact *release.Artifact) error {
	args := []string{"commit-tree", "-m", "Deliver " + artifact.Name()}
	if head != "" {
		// A head that delivered this very release stays.
		if parents, err := w.git(ctx, "rev-parse", head+"^@"); err != nil || strings.HasSuffix(parents, artifact.Digest.Hex) {
			return err
		}
		args = append(args, "-p", head)
	}
	merge, err := w.git(ctx, append(args, "-p", artifact.Digest.Hex, artifact.Commit.Tree)...)
	if err == nil {
		_, err = w.remote(ctx, "push", "--quiet", "--", w.URL, merge+":"+branch)
	}
	return err
}

// store writes a commit's objects as Git keeps loose ones.
func (w *workspace) store(commit *release.Commit) error {
	for id, object := range commit.Objects {
		var packed bytes.Buffer
		zw := zlib.NewWriter(&packed)
		_, err := zw.Write(object)
		dir := filepath.Join(w.dir, "objects", id[:2])
		if err := errors.Join(err, zw.Close(), os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, id[2:]), packed.Bytes(), 0o400)); err != nil {
			return err
		}
	}
	return nil
}
