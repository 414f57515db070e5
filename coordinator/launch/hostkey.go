package launch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys decides whether a server is the one that it is meant to be.
type hostKeys struct {
	user *user

	mu sync.Mutex
	// read holds the files' contents, by their paths.
	read map[string]knownHosts
	// decided holds, by keyName, the unknown keys that have been accepted or declined, recorded or not.
	decided map[string]decision
}

type knownHosts struct {
	*knownhosts.HostKeyDB
	stamp string // the files' sizes and times
}

type decision struct {
	key      ssh.PublicKey
	accepted bool
}

func newHostKeys(user *user) *hostKeys {
	return &hostKeys{user: user, read: map[string]knownHosts{}, decided: map[string]decision{}}
}

// load returns what the target's files hold now.
func (h *hostKeys) load(t *target) (knownHosts, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var paths []string
	var stamp string
	for _, path := range t.knownHosts {
		if info, err := os.Stat(path); err == nil {
			paths = append(paths, path)
			stamp += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		} else if errors.Is(err, fs.ErrPermission) {
			return knownHosts{}, refuse("cannot read the known hosts: %v", err)
		}
	}
	key := strings.Join(paths, "\x00")
	if known, ok := h.read[key]; ok && known.stamp == stamp {
		return known, nil
	}
	db, err := knownhosts.NewDB(paths...)
	if err != nil {
		db, err = knownhosts.NewDB(slices.DeleteFunc(paths, holdsNoKey)...)
	}
	if err != nil {
		return knownHosts{}, refuse("cannot read the known hosts: %v", err)
	}
	h.read[key] = knownHosts{db, stamp}
	return h.read[key], nil
}

// holdsNoKey reports whether a file can be read but has no valid line, which is no fault to ssh.
func holdsNoKey(path string) bool {
	_, err := knownhosts.NewDB(path)
	_, unreadable := errors.AsType[*fs.PathError](err)
	return err != nil && !unreadable && !errors.Is(err, bufio.ErrTooLong)
}

// names returns the target's name in known_hosts and, as in ssh, also that without its port
// if nothing is recorded with it.
func (k knownHosts) names(t *target) []string {
	host, port, _ := net.SplitHostPort(t.keyName)
	if port == "22" || slices.ContainsFunc(k.HostKeys(t.keyName), isPlain) {
		return []string{t.keyName}
	}
	return []string{t.keyName, net.JoinHostPort(host, "22")}
}

func isPlain(key knownhosts.PublicKey) bool { return !key.Cert }

// algorithms puts first those that the target can be recognised by. A server uses the first that it has a key for,
// so the rest matter only where it is unknown or has changed.
func (k knownHosts) algorithms(t *target) []string {
	var algorithms []string
	for _, name := range k.names(t) {
		if slices.ContainsFunc(k.HostKeys(name), func(key knownhosts.PublicKey) bool { return key.Cert }) {
			// The type of an authority's key says nothing of those that it signs.
			algorithms = append(algorithms, ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01)
		}
		algorithms = append(algorithms, k.HostKeyAlgorithms(name)...)
	}
	algorithms = append(algorithms, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
		ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
	// Like ssh, take no signature made with SHA-1.
	seen := map[string]bool{ssh.KeyAlgoRSA: true, ssh.CertAlgoRSAv01: true, "ssh-dss": true, "ssh-dss-cert-v01@openssh.com": true}
	return slices.DeleteFunc(algorithms, func(algorithm string) bool {
		drop := seen[algorithm]
		seen[algorithm] = true
		return drop
	})
}

// plainKey returns the key that a certificate is for, or the key itself.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

// recognise reports whether the files vouch for a key. It is an error if they speak against it.
func (k knownHosts) recognise(t *target, offered ssh.PublicKey) (bool, error) {
	check := func(name string, key ssh.PublicKey) error { return k.HostKeyCallback()(name, &net.TCPAddr{}, key) }
	key := plainKey(offered)
	involved := []ssh.PublicKey{key}
	if certificate, ok := offered.(*ssh.Certificate); ok {
		involved = append(involved, certificate.SignatureKey)
	}
	for _, key := range involved {
		if revoked, ok := errors.AsType[*xknownhosts.RevokedError](check(t.keyName, key)); ok {
			return false, refuse("its host key, or the authority that signed it, is revoked by %s:%d; the host needs a new one",
				revoked.Revoked.Filename, revoked.Revoked.Line)
		}
	}
	for _, name := range k.names(t) {
		if check(name, offered) == nil || check(name, key) == nil {
			return true, nil
		}
	}
	recorded := k.HostKeys(t.keyName)
	if mismatch, ok := errors.AsType[*xknownhosts.KeyError](check(t.keyName, key)); ok {
		for _, line := range mismatch.Want {
			if slices.ContainsFunc(recorded, func(key knownhosts.PublicKey) bool { return isPlain(key) && sameKey(key, line.Key) }) {
				return false, refuse("its host key has changed: %s is not the one at %s:%d, so someone may be intercepting the connection; if the change is expected, run: %s",
					describeKey(key), line.Filename, line.Line,
					shellescape.QuoteCommand([]string{"ssh-keygen", "-f", line.Filename, "-R", knownhosts.Normalize(t.keyName)}))
			}
		}
	}
	return false, nil
}

// verify returns nil if the login may go on.
func (h *hostKeys) verify(ctx context.Context, t *target, known knownHosts, offered ssh.PublicKey) error {
	if recognised, err := known.recognise(t, offered); recognised || err != nil {
		return err
	}
	key := plainKey(offered)
	unknown := "its host key is not known"
	if _, certified := offered.(*ssh.Certificate); certified {
		unknown += fmt.Sprintf(", and its certificate does not hold (%v)", known.HostKeyCallback()(t.keyName, &net.TCPAddr{}, offered))
	}
	switch {
	case slices.Contains([]string{"accept-new", "no", "off", "false"}, t.checking):
		return h.decide(t, key, true)
	case t.checking == "yes" || t.checking == "true" || t.batch || !h.user.present():
		return refuse("%s; if %s is right, %s", unknown, describeKey(key), howToRecord(t, key))
	}
	return h.user.talk(ctx, func() error {
		h.mu.Lock()
		_, decided := h.decided[t.keyName]
		h.mu.Unlock()
		if decided {
			return h.decide(t, key, false)
		}
		accepted, err := h.user.asker.Confirm(ctx, oneLine(fmt.Sprintf("%s (%s): %s. Trust and record %s?",
			t.name, knownhosts.Normalize(t.keyName), unknown, describeKey(key))))
		if err != nil {
			return refuse("%s, and no answer came (%v); if %s is right, %s", unknown, err, describeKey(key), howToRecord(t, key))
		}
		return h.decide(t, key, accepted)
	})
}

// decide settles an unknown key, unless the host's key has been settled already, and returns the verdict.
func (h *hostKeys) decide(t *target, key ssh.PublicKey, accept bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	d, decided := h.decided[t.keyName]
	if !decided {
		d = decision{key, accept}
		h.decided[t.keyName] = d
		if accept && t.recordIn != "" {
			_ = record(t, key) // as with ssh, a file that cannot be written only means the same question next time
		}
	}
	switch {
	case !d.accepted:
		return refuse("its host key was not accepted")
	case !sameKey(d.key, key):
		return refuse("its host key has changed during this run, from %s to %s, so someone may be intercepting the connection",
			describeKey(d.key), describeKey(key))
	}
	return nil
}

func knownHostsLine(t *target, key ssh.PublicKey) string {
	name := knownhosts.Normalize(t.keyName)
	if t.hashNames {
		name = xknownhosts.HashHostname(name)
	}
	return name + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// endsInMidLine reports whether a line added to the file would join its last.
func endsInMidLine(path string) bool {
	text, _ := os.ReadFile(path) // a missing file has no last line
	return len(text) > 0 && text[len(text)-1] != '\n'
}

func record(t *target, key ssh.PublicKey) error {
	line := knownHostsLine(t, key) + "\n"
	if endsInMidLine(t.recordIn) {
		line = "\n" + line
	}
	if err := os.MkdirAll(filepath.Dir(t.recordIn), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(t.recordIn, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

// howToRecord gives a command that records the very key that was seen, and needs no ssh.
func howToRecord(t *target, key ssh.PublicKey) string {
	if t.recordIn == "" || t.recordIn == os.DevNull {
		return "name a UserKnownHostsFile in the SSH configuration, and record it there"
	}
	command := "echo " + shellescape.Quote(knownHostsLine(t, key))
	if endsInMidLine(t.recordIn) {
		command = "(echo; " + command + ")"
	}
	if dir := filepath.Dir(t.recordIn); !exists(dir) {
		command = "mkdir -p -m 700 " + shellescape.Quote(dir) + " && " + command
	}
	return "record it with: " + command + " >> " + shellescape.Quote(t.recordIn)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
