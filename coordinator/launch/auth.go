package launch

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// keyring offers one login its keys. It gives them one at a time, since the client would give up
// on all of a list at the first that fails to sign.
type keyring struct {
	target *target
	// left is the keys that are yet to be offered.
	left []candidate

	// The rest is for the explanation of a refusal.
	methods  []string // those that the server allows; nil until it has said
	partial  bool     // a key was accepted, but was not enough
	offered  []string
	problems []string
}

// candidate is a key or a certificate to offer.
type candidate struct {
	label   string
	public  ssh.PublicKey // nil if only unlocking tells
	private func() (ssh.Signer, error)
}

// newKeyring lines up the keys in ssh's order: certificates, ssh-agent's keys that the configuration names,
// its others, and the other files. The connection to ssh-agent ends with ctx.
func newKeyring(ctx context.Context, t *target, u *user, loaded *memo[*identity]) *keyring {
	k := &keyring{target: t}
	inAgent := k.agentKeys(ctx)
	var named, files, opaque []candidate
	var absent []string
	for _, path := range t.identities {
		id := loaded.get(path, func() *identity { return loadIdentity(path) })
		file := candidate{path, id.public, func() (ssh.Signer, error) { return id.unlock(ctx, u, t.batch) }}
		held := slices.DeleteFunc(slices.Clone(inAgent), func(c candidate) bool {
			return id.public == nil || !sameKey(plainKey(c.public), id.public)
		})
		switch {
		case len(held) > 0:
			named = append(named, held...)
		case id.absent():
			absent = append(absent, path)
		case id.problem != nil:
			k.note(path, id.problem)
		case id.public == nil:
			opaque = append(opaque, file)
		default:
			files = append(files, file)
		}
	}
	if len(absent) == 1 || len(absent) > 0 && len(absent) == len(t.identities) && len(inAgent) == 0 {
		k.problems = append(k.problems, "there is no "+strings.Join(absent, ", "))
	}
	certified := k.certificates(slices.Concat(inAgent, files))
	if t.identitiesOnly {
		inAgent = nil
	}
	for _, c := range slices.Concat(certified, named, inAgent, files) {
		if !slices.ContainsFunc(k.left, func(earlier candidate) bool { return sameKey(earlier.public, c.public) }) {
			k.left = append(k.left, c)
		}
	}
	k.left = append(k.left, opaque...)
	return k
}

func (k *keyring) note(label string, problem error) {
	k.problems = append(k.problems, fmt.Sprintf("%s: %v", label, problem))
}

func (k *keyring) agentKeys(ctx context.Context) []candidate {
	if k.target.agent == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.target.agent)
	if err != nil {
		k.note("ssh-agent at "+k.target.agent, withoutAddresses(err))
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		k.note("ssh-agent at "+k.target.agent, err)
	}
	var keys []candidate
	for _, signer := range signers {
		// The agent's own type of key does not show that it is a certificate.
		if public, err := ssh.ParsePublicKey(signer.PublicKey().Marshal()); err == nil {
			keys = append(keys, candidate{"ssh-agent", public, func() (ssh.Signer, error) { return signer, nil }})
		}
	}
	return keys
}

// certificates pairs each CertificateFile, or else each identity's -cert.pub, with its key.
func (k *keyring) certificates(keys []candidate) []candidate {
	paths := k.target.certificates
	if len(paths) == 0 {
		for _, path := range k.target.identities {
			paths = append(paths, strings.TrimSuffix(path, ".pub")+"-cert.pub")
		}
	}
	var certified []candidate
	for _, path := range paths {
		if certificate, ok := readPublicKey(path).(*ssh.Certificate); ok {
			if i := slices.IndexFunc(keys, func(c candidate) bool { return sameKey(c.public, certificate.Key) }); i >= 0 {
				certified = append(certified, candidate{path, certificate, keys[i].private})
				continue
			}
		}
		if len(k.target.certificates) > 0 {
			k.problems = append(k.problems, path+" holds no certificate for any of the keys")
		}
	}
	return certified
}

// next is the client's AuthCallback.
func (k *keyring) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	k.methods, k.partial = state.AllowedMethods, len(state.PartialSuccessMethods) > 0
	for len(k.left) > 0 && slices.Contains(k.methods, "publickey") {
		c := k.left[0]
		k.left = k.left[1:]
		if c.public == nil {
			signer, err := c.private()
			if err != nil {
				k.note(c.label, err)
				continue
			}
			c.public = signer.PublicKey()
		}
		if !slices.Contains(k.offered, c.label) {
			k.offered = append(k.offered, c.label)
		}
		return ssh.PublicKeys(lazySigner{c.public, c.private, func(err error) { k.note(c.label, err) }}), nil
	}
	return nil, nil
}

// refusal explains a login that the server has not admitted.
func (k *keyring) refusal(err error) error {
	parts := []string{fmt.Sprintf("the login as %s was refused", k.target.user)}
	if len(k.offered) > 0 {
		parts[0] += " (tried " + strings.Join(k.offered, ", ") + ")"
	}
	parts = append(parts, k.problems...)
	switch {
	case strings.Contains(strings.ToLower(err.Error()), "too many authentication"):
		parts = append(parts, "too many keys were offered, so name the right one with IdentityFile and `IdentitiesOnly yes`")
	case k.partial || !slices.Contains(k.methods, "publickey"):
		parts = append(parts, fmt.Sprintf("the server asks for %s, and gomr offers only keys; open a ControlMaster and %s",
			strings.Join(k.methods, " or "), bySSHProgram))
	default:
		parts = append(parts, "check the user's name, and that the host has the key (ssh-copy-id)")
	}
	return refusal(strings.Join(parts, "; "))
}
