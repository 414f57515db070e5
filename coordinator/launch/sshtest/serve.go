package sshtest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

func (h *Host) serve(c *conn) {
	defer func() { _ = c.Close() }()
	server, channels, requests, err := ssh.NewServerConn(c, h.config)
	h.starting.Add(-1)
	if err != nil {
		return
	}
	h.logins.Add(1)
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		switch offer.ChannelType() {
		case "session":
			h.running.Go(func() { h.session(offer, server.RemoteAddr().(*net.TCPAddr)) })
		case "direct-tcpip":
			h.running.Go(func() { forward(offer) })
		default:
			_ = offer.Reject(ssh.UnknownChannelType, "not offered")
		}
	}
}

// forward serves a client that uses the host as a jump host. It leads only to 127.0.0.1.
func forward(offer ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(offer.ExtraData(), &to) != nil || to.Host != "127.0.0.1" {
		_ = offer.Reject(ssh.Prohibited, "open failed")
		return
	}
	far, err := net.Dial("tcp", net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer func() { _ = far.Close() }()
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, far)
		_ = channel.Close()
	}()
	_, _ = io.Copy(far, channel)
}

func (h *Host) session(offer ssh.NewChannel, client *net.TCPAddr) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	for request := range requests {
		var payload struct{ Command string }
		ok := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(ok, nil)
		if !ok {
			continue
		}
		if err := h.run(h.command(payload.Command, client), channel, requests); err != nil {
			fmt.Fprintln(channel.Stderr(), err)
		}
		return
	}
}

func (h *Host) command(line string, client *net.TCPAddr) *exec.Cmd {
	shell := h.options.Shell
	if len(shell) == 0 {
		shell = []string{"sh"}
	}
	cmd := exec.Command(shell[0], slices.Concat(shell[1:], []string{"-c", h.options.Profile + "\n" + line})...)
	cmd.Dir = h.Home
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + h.Home,
		"TMPDIR=" + h.Tmp,
		fmt.Sprintf("SSH_CONNECTION=%s %d 127.0.0.1 %d", client.IP, client.Port, h.Port),
	}, h.options.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// run returns once the command has exited, and either its output or its channel has ended.
func (h *Host) run(cmd *exec.Cmd, channel ssh.Channel, requests <-chan *ssh.Request) error {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	h.mu.Lock()
	h.commands[pid] = true
	h.mu.Unlock()

	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	go func() {
		ssh.DiscardRequests(requests)
		_, _, _ = stdin.Close(), stdout.Close(), stderr.Close()
	}()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(corrupter{h, channel}, stdout) })
	output.Go(func() { _, _ = io.Copy(channel.Stderr(), stderr) })

	// cmd.Wait would close the pipes before they are drained.
	state, err := cmd.Process.Wait()
	h.mu.Lock()
	delete(h.commands, pid)
	h.mu.Unlock()
	if err != nil {
		return err
	}
	_ = stdin.Close()
	output.Wait()
	return reportExit(channel, state.Sys().(syscall.WaitStatus))
}

func reportExit(channel ssh.Channel, status syscall.WaitStatus) error {
	name, payload := "exit-status", ssh.Marshal(struct{ Status uint32 }{uint32(status.ExitStatus())})
	if status.Signaled() {
		name, payload = "exit-signal", ssh.Marshal(struct {
			Signal            string
			Core              bool
			Message, Language string
		}{Signal: strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG")})
	}
	_, err := channel.SendRequest(name, false, payload)
	return err
}

type corrupter struct {
	host *Host
	to   io.Writer
}

func (c corrupter) Write(p []byte) (int, error) {
	if len(p) > 0 && c.host.corrupt.Swap(false) {
		p = slices.Clone(p)
		p[len(p)/2] ^= 0x10
	}
	return c.to.Write(p)
}
