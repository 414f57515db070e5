package launch

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"gomr/coordinator/launch/sshtest"
)

func newPrivateKey(t *testing.T) ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	return key
}

// serveAgent runs an ssh-agent, which SSH_AUTH_SOCK then names.
func (b *bench) serveAgent(keys ...agent.AddedKey) {
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	must(b.t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	must(b.t, err)
	b.t.Cleanup(func() { _, _ = listener.Close(), os.Remove(dir) })
	held := agent.NewKeyring()
	for _, key := range keys {
		must(b.t, held.Add(key))
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = agent.ServeAgent(held, conn), conn.Close() }()
		}
	}()
	b.environ = append(b.environ, "SSH_AUTH_SOCK="+listener.Addr().String())
	b.configure("IdentityAgent SSH_AUTH_SOCK")
}

func writeLocked(t *testing.T, path string, key any) {
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("right"))
	must(t, err)
	write(t, path, string(pem.EncodeToMemory(block)))
}

func admitting(keys ...ssh.Signer) func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
	return func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		for _, key := range keys {
			if sameKey(key.PublicKey(), offered) {
				return nil, nil
			}
		}
		return nil, errors.New("another key")
	}
}

func TestTheAgentsKeysAreOfferedUnlessIdentitiesOnly(t *testing.T) {
	b := newBench(t, "by-file")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	signer := signerOf(t, key, err)
	b.Add("by-agent", sshtest.Options{Admit: admitting(signer)})
	b.serveAgent(agent.AddedKey{PrivateKey: key})
	joinAll(t, b.launcher(), "by-file", "by-agent")
	b.configure("IdentitiesOnly yes")
	_ = b.refused("by-agent", "was refused (tried "+b.Identity+")")
	write(t, filepath.Join(b.Dir, "held.pub"), keyText(signer))
	b.configure("IdentityFile ~/held.pub")
	b.join("by-agent")
}

func TestAnAgentWithManyKeys(t *testing.T) {
	b := newBench(t, "a")
	var keys []agent.AddedKey
	for range 7 {
		keys = append(keys, agent.AddedKey{PrivateKey: newPrivateKey(t)})
	}
	b.serveAgent(keys...)
	_ = b.refused("a", "too many keys", "IdentitiesOnly")

	// The key that the configuration names goes first, and ssh-agent spares the passphrase.
	writeLocked(t, b.Identity, b.Key)
	b.serveAgent(append(keys, agent.AddedKey{PrivateKey: b.Key})...)
	b.join("a")
}

func TestKeysThatCannotBeUsedArePassedOverOrNamed(t *testing.T) {
	b := newBench(t, "a")
	b.Add("strict", sshtest.Options{Admit: admitting()})
	write(t, filepath.Join(b.Dir, "rubbish"), "rubbish")
	write(t, b.Identity, "\uFEFF"+strings.ReplaceAll(read(t, b.Identity), "\n", "\r\n"))
	b.configure("IdentityAgent ~/gone\nIdentityFile ~/rubbish\nIdentityFile ~/missing\nCertificateFile ~/rubbish")
	b.join("a")
	_ = b.refused("strict", "ssh-agent at", "rubbish: gomr cannot use it", "there is no "+b.Dir+"/missing", "holds no certificate")
}

func TestAPassphraseIsAskedForOnceAndOnlyIfTheKeyWouldDo(t *testing.T) {
	b := newBench(t, "a", "b", "c")
	writeLocked(t, b.Identity, b.Key)
	writeLocked(t, filepath.Join(b.Dir, "unwanted"), newPrivateKey(t))
	b.configure("IdentityFile ~/unwanted")
	_ = b.refused("a", b.Identity+": it has a passphrase", "ssh-add")

	asker := &terminal{secrets: []string{"wrong", "right"}}
	b.asker = asker
	joinAll(t, b.launcher(), "a", "b", "c")
	wantEqual(t, strings.Join(asker.asked, "|"), "Passphrase for "+b.Identity+": |Wrong passphrase. Again, for "+b.Identity+": ")
}

func TestAWithheldPassphraseLeavesTheNextKey(t *testing.T) {
	b := newBench(t)
	locked := newPrivateKey(t)
	writeLocked(t, filepath.Join(b.Dir, "locked"), locked)
	b.Add("either", sshtest.Options{Admit: admitting(signerOf(t, locked, nil), signerOf(t, b.Key, nil))})
	b.Add("only", sshtest.Options{Admit: admitting(signerOf(t, locked, nil))})
	b.configure("IdentityFile ~/locked")
	asker := &terminal{secrets: []string{""}}
	b.asker = asker
	l := b.launcher()
	join(t, l, "either")
	_ = fail(t, l, "only", "locked: its passphrase was not given")
	wantEqual(t, len(asker.asked), 1)
}

func TestAnOldKeyThatHidesItsPublicHalfIsTriedLast(t *testing.T) {
	b := newBench(t, "new")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	b.Add("old", sshtest.Options{Admit: admitting(signerOf(t, key, err))})
	block, err := x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key), []byte("right"), x509.PEMCipherAES128) //nolint:staticcheck // such files exist
	must(t, err)
	write(t, filepath.Join(b.Dir, "old"), string(pem.EncodeToMemory(block)))
	b.configure("IdentityFile ~/old")
	asker := &terminal{secrets: []string{"right"}}
	b.asker = asker
	b.join("new")
	wantEqual(t, len(asker.asked), 0)
	b.join("old")
}

func TestCertificates(t *testing.T) {
	for _, where := range []string{"beside", "named", "agent", "key in agent"} {
		t.Run(where, func(t *testing.T) {
			b := newBench(t)
			authority := sshtest.NewKey(t)
			checker := ssh.CertChecker{IsUserAuthority: func(key ssh.PublicKey) bool { return sameKey(key, authority.PublicKey()) }}
			b.Add("a", sshtest.Options{Admit: checker.Authenticate})
			_ = b.refused("a")
			certified := certify(t, authority, signerOf(t, b.Key, nil), ssh.UserCert, "tester")
			switch where {
			case "beside":
				write(t, b.Identity+"-cert.pub", keyText(certified))
			case "agent":
				b.serveAgent(agent.AddedKey{PrivateKey: b.Key, Certificate: certified.PublicKey().(*ssh.Certificate)})
			case "key in agent":
				must(t, os.Remove(b.Identity))
				b.serveAgent(agent.AddedKey{PrivateKey: b.Key})
				fallthrough
			case "named":
				write(t, filepath.Join(b.Dir, "tester"), keyText(certified))
				b.configure("CertificateFile ~/%r")
			}
			b.join("a")
		})
	}
}

func TestAServerThatWantsASecondFactor(t *testing.T) {
	b := newBench(t)
	b.Add("a", sshtest.Options{Admit: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: ssh.ServerAuthCallbacks{
			PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return nil, errors.New("no") },
		}}
	}})
	_ = b.refused("a", "asks for password", "--launcher")
}
