package export

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"

	"gomr/dfs"
	"gomr/internal/rpc"
)

// The files of a proof lie at the top of the staging, beside the attempts'
// folders and the tree that is published, and go when the staging does.
const tokenPrefix = ".token-"

// offer gives the staging its token, unless it has one.
func (c *call) offer() (offer, error) {
	f, err := c.folder(true)
	if err != nil {
		return offer{}, err
	}
	token := c.token()
	if err := f.staging.WriteFile(token, nil, 0o666); err != nil {
		return offer{}, err
	}
	return offer{Staging: c.grant.staging, Dir: c.grant.dir, Token: token}, nil
}

func (c *call) token() string {
	s := c.share
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens[c.grant.staging] == "" {
		s.tokens[c.grant.staging] = tokenPrefix + rand.Text()
	}
	return s.tokens[c.grant.staging]
}

// checkAnswer says whether what a client has written has arrived here, as this user's.
func (c *call) checkAnswer(suffix string) bool {
	f, err := c.folder(false)
	if err != nil || suffix == "" || strings.Contains(suffix, "/") {
		return false
	}
	token, err := f.staging.Lstat(c.token())
	if err != nil {
		return false
	}
	answer, err := f.staging.Lstat(c.token() + suffix)
	return err == nil && owner(answer) == owner(token)
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// proofs is what a client has learnt of the stagings.
type proofs struct {
	mu       sync.Mutex
	stagings map[string]*provedStaging // nil for one that this host does not share
	folders  map[string]sharedFolder   // by dir
}

type provedStaging struct {
	root *os.Root
	// perm is what the submitter's umask leaves of a new file's.
	perm fs.FileMode
}

type sharedFolder struct {
	folder
	perm fs.FileMode
}

// known returns the folder of a path, if this host writes that itself, and whether that is settled.
func (p *proofs) known(name string) (shared *sharedFolder, settled bool) {
	if p == nil {
		return nil, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if f, ok := enclosing(p.folders, name); ok {
		return &f, true
	}
	staging, ok := enclosing(p.stagings, name)
	return nil, ok && staging == nil
}

// sharedFolder returns the folder of a path if this host may write it itself, and otherwise nil.
func (c *Client) sharedFolder(ctx context.Context, name string) (*sharedFolder, error) {
	p := c.proofs
	if f, settled := p.known(name); settled {
		return f, nil
	}
	o, err := ask[offer](ctx, c, callOffer, "create", name)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	staging, tried := p.stagings[o.Staging]
	p.mu.Unlock()
	if !tried {
		if staging, err = c.prove(ctx, name, o); err != nil {
			return nil, err
		}
	}
	p.note(o, staging)
	f, _ := p.known(name)
	return f, nil
}

// note keeps the first proof of a staging, as attempts that start together each make one.
func (p *proofs) note(o offer, staging *provedStaging) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first, ok := p.stagings[o.Staging]; ok && first != staging {
		staging.close()
		staging = first
	}
	if p.stagings[o.Staging] = staging; staging != nil {
		p.folders[o.Dir] = sharedFolder{folder{staging.root, o.Dir}, staging.perm}
	}
}

func (s *provedStaging) close() {
	if s != nil {
		_ = s.root.Close()
	}
}

// prove returns nil unless this host has the very staging that is offered. The
// answer rules out what shows the token and takes no writes back: a mirror, an overlay, a read-only mount.
func (c *Client) prove(ctx context.Context, name string, o offer) (*provedStaging, error) {
	token, err := os.Lstat(path.Join(o.Staging, o.Token))
	if err != nil || owner(token) != os.Geteuid() {
		return nil, nil
	}
	root, err := os.OpenRoot(o.Staging)
	if err != nil {
		return nil, nil
	}
	staging, suffix := &provedStaging{root, token.Mode().Perm()}, "-"+rand.Text()
	same := false
	if root.WriteFile(o.Token+suffix, nil, 0o600) == nil {
		same, err = rpc.Call[bool](ctx, c.link, callAnswer, answer{c.target(name), suffix})
		_ = root.Remove(o.Token + suffix) // or else it goes with the staging
	}
	if !same {
		staging.close()
		return nil, decodeError(ctx, "create", name, err)
	}
	return staging, nil
}

// Close lets go of the stagings that a shared client has proved. No writer may be in use.
func (c *Client) Close() {
	if p := c.proofs; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, staging := range p.stagings {
			staging.close()
		}
	}
}

// openOwn returns this host's file at a path, if it has a regular one.
func openOwn(name string) dfs.File {
	// Merely opening a device can have effects.
	if info, err := os.Stat(name); err != nil || !path.IsAbs(name) || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := openRegular(os.OpenFile, name)
	return file
}

// Sees says whether this host's path is that very file, which the share must allow.
func (c *Client) Sees(ctx context.Context, name string) (bool, error) {
	own := openOwn(name)
	if own == nil {
		return false, nil
	}
	defer func() { _ = own.Close() }()
	h, _, err := c.fetch(ctx, reading{Target: c.target(name), Unless: identify(own)}, nil)
	return h.Same, err
}
