// Package sshtest runs SSH servers on loopback, inside a test's own process. Each is a "host" whose
// commands run as the test's user, with a HOME and a TMPDIR of their own.
//
//	cluster := sshtest.New(t, "a", "b")
//	// gomr run job.yaml --hosts a,b --ssh-config cluster.Config
//	cluster.Host("b").Cut()
package sshtest

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Cluster is some hosts, and the files with which a client logs in to them. It ends with its test.
type Cluster struct {
	// Dir holds all of its files.
	Dir string
	// Config is the file for `ssh -F`. It has an alias for each host, and leads to none of the real user's files.
	Config string
	// KnownHosts and Identity are the files that Config names.
	KnownHosts, Identity string
	// Key is the one in Identity.
	Key ed25519.PrivateKey

	t     testing.TB
	hosts map[string]*Host
}

// Options make a host unusual.
type Options struct {
	// Env is added to its commands' environment, which has PATH, HOME, TMPDIR and SSH_CONNECTION.
	Env []string
	// Shell is the login shell's command line, to which -c and the command are added. The default is sh.
	Shell []string
	// Profile is code that the login shell runs before the command, as it would a start-up file.
	Profile string
	// Keys are its host keys. The default is a new Ed25519 key. The first is recorded in KnownHosts, unless Unknown.
	Keys    []ssh.Signer
	Unknown bool
	// Admit, unless nil, decides on each key that a client offers. The default admits the cluster's Key.
	Admit func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error)
	// MaxStartups, unless 0, is how many clients may be logging in at once. It drops any more, as sshd does.
	MaxStartups int
	// Config is lines for its alias in the cluster's Config, which take precedence over the usual ones.
	Config []string
}

// New starts a cluster with an ordinary host for each name.
func New(t testing.TB, names ...string) *Cluster {
	t.Helper()
	dir := t.TempDir()
	c := &Cluster{
		Dir:        dir,
		Config:     filepath.Join(dir, "config"),
		KnownHosts: filepath.Join(dir, "known_hosts"),
		Identity:   filepath.Join(dir, "identity"),
		t:          t,
		hosts:      map[string]*Host{},
	}
	// Whatever the umask, gomr must find a host's folders safe to run a binary from.
	c.must(os.Chmod(dir, 0o700))
	_, key, err := ed25519.GenerateKey(nil)
	c.must(err)
	c.Key = key
	block, err := ssh.MarshalPrivateKey(key, "")
	c.must(err)
	c.appendTo(c.Identity, string(pem.EncodeToMemory(block)))
	c.appendTo(c.KnownHosts, "")
	c.appendTo(c.Config, "")
	for _, name := range names {
		c.Add(name, Options{})
	}
	return c
}

// Add starts one more host.
func (c *Cluster) Add(name string, options Options) *Host {
	c.t.Helper()
	if len(options.Keys) == 0 {
		options.Keys = []ssh.Signer{NewKey(c.t)}
	}
	h := c.start(name, options)
	c.hosts[name] = h
	if !options.Unknown {
		c.appendTo(c.KnownHosts, knownhosts.Line([]string{h.Address}, options.Keys[0].PublicKey())+"\n")
	}
	c.appendTo(c.Config, "Host "+name+"\n")
	for _, line := range options.Config {
		c.appendTo(c.Config, "  "+line+"\n")
	}
	c.appendTo(c.Config, fmt.Sprintf(`  HostName 127.0.0.1
  Port %d
  User tester
  IdentityFile "%s"
  IdentityAgent none
  UserKnownHostsFile "%s"
  GlobalKnownHostsFile /dev/null
`, h.Port, c.Identity, c.KnownHosts))
	return h
}

// Host returns the host of that name.
func (c *Cluster) Host(name string) *Host { return c.hosts[name] }

// NewKey returns a new Ed25519 key.
func NewKey(t testing.TB) ssh.Signer {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func (c *Cluster) appendTo(path, text string) {
	c.t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	c.must(err)
	_, err = file.WriteString(text)
	c.must(err)
	c.must(file.Close())
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
