package launch

import (
	"context"
	"strings"
)

// commandConnector reaches sh by a command of the user's, such as `kubectl exec -i {host} -- sh`.
type commandConnector struct {
	words   []string
	environ environment
	user    *user
	logins  semaphore
}

func newCommandConnector(words []string, environ environment, user *user) *commandConnector {
	return &commandConnector{words: words, environ: environ, user: user, logins: make(semaphore, loginsAtOnce)}
}

func (c *commandConnector) connect(ctx context.Context, host string) (*pipe, func(), error) {
	if err := checkPlain(host); err != nil {
		return nil, nil, err
	}
	words := make([]string, len(c.words))
	for i, word := range c.words {
		words[i] = strings.ReplaceAll(word, "{host}", host)
	}
	answered, err := c.user.pace(ctx, c.logins)
	if err != nil {
		return nil, nil, err
	}
	p, err := c.environ.start("the launcher", words)
	if err != nil {
		answered()
		return nil, nil, err
	}
	return p, answered, nil
}

func (*commandConnector) silence() string {
	return "the launcher must run sh there with its stdin and stdout, as 'docker exec -i {host} sh' does, and no start-up file may read stdin"
}
