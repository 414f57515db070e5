package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
)

// sshConnector reaches sh by SSH, with one connection for each host.
type sshConnector struct {
	config     *sshConfig
	environ    environment
	user       *user
	hostKeys   *hostKeys
	identities memo[*identity]
	jumps      jumps
	// logins bounds those in progress, and servers those to each server.
	logins  semaphore
	servers memo[semaphore]
}

// allLoginsAtOnce bounds the logins to all servers together.
const allLoginsAtOnce = 64

func newSSHConnector(configFile string, environ environment, user *user) *sshConnector {
	return &sshConnector{
		config:   newSSHConfig(configFile, environ),
		environ:  environ,
		user:     user,
		hostKeys: newHostKeys(user),
		logins:   make(semaphore, allLoginsAtOnce),
	}
}

func (*sshConnector) silence() string {
	return "a start-up file there, such as .bashrc, probably reads stdin or starts another shell; let it do so only in interactive shells"
}

func (s *sshConnector) connect(ctx context.Context, host string) (*pipe, func(), error) {
	t, err := s.config.resolve(ctx, host, nil, 0)
	if err != nil {
		return nil, nil, err
	}
	client, err := s.login(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.user.after(patience, cancel).stop()
	keepOpen := context.AfterFunc(ctx, func() { _ = client.Close() })
	p, err := startShell(client)
	if !keepOpen() {
		return nil, nil, fmt.Errorf("the login succeeded, but no session began in %v; the host may be overloaded", patience)
	}
	if err != nil {
		_ = client.Close()
		return nil, nil, err
	}
	return p, func() {}, nil
}

// startShell runs sh. The command passes through the login shell, which may be tcsh, so it is as simple as can be.
func startShell(client *ssh.Client) (*pipe, error) {
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		return nil, fmt.Errorf("the login succeeded, but no session began: %w", err)
	}
	p := newPipe("the login shell", channel, channel, func() { _ = client.Close() })
	go func() {
		drained := make(chan struct{})
		go func() {
			defer close(drained)
			_, _ = io.Copy(&p.stderr, channel.Stderr())
		}()
		how, told := awaitExit(requests)
		<-drained
		if !told {
			// A session ends without a status when its connection does. If that is not why, the pipe stops waiting.
			how.lost = cmp.Or(client.Wait(), io.EOF)
		}
		p.end(how)
	}()
	switch ok, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{"exec sh"})); {
	case errors.Is(err, io.EOF):
		return nil, p.why()
	case err != nil:
		return nil, fmt.Errorf("the login succeeded, but no session began: %w", err)
	case !ok:
		return nil, refuse("the login succeeded, but the server runs no commands for this user")
	}
	return p, nil
}

// awaitExit serves a session's requests until it ends. RFC 4254 has their form, in section 6.10.
func awaitExit(requests <-chan *ssh.Request) (how ending, told bool) {
	for request := range requests {
		var exit struct{ Status uint32 }
		var killed struct {
			Signal string
			Rest   []byte `ssh:"rest"`
		}
		switch {
		case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
			how, told = ending{status: int(exit.Status)}, true
		case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &killed) == nil:
			how, told = ending{signal: killed.Signal}, true
		default:
			_ = request.Reply(false, nil) // sshd's keep-alives want any reply
		}
	}
	return how, told
}
