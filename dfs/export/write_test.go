package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gomr/dfs"
	"gomr/dfs/local"
)

func TestManyFilesAreWrittenAtOnce(t *testing.T) {
	eachClient(t, func(t *testing.T, clientOf func(*served) *Client) {
		s := serve(t, local.FileSystem{})
		s.AllowWrite(s.staging, s.dir)
		c, content := clientOf(s), noise(150_000)
		writers := make([]dfs.Writer, 24)
		for i := range writers {
			writers[i] = must(c.Create(t.Context(), fmt.Sprint(s.dir, "/", i, "/part")))
		}
		for i, w := range writers {
			must(w.Write(content[i:]))
		}
		for i, w := range writers {
			if check(t, w.Commit()); !bytes.Equal(must(os.ReadFile(fmt.Sprint(s.dir, "/", i, "/part"))), content[i:]) {
				t.Errorf("part %d differs", i)
			}
		}
		if left := filesUnder(s.dir); len(left) != len(writers) {
			t.Errorf("the folder holds %v", left)
		}
	})
}

func TestAnUploadThatIsCutLeavesNoFile(t *testing.T) {
	for name, cut := range map[string]func(s *served, revoke func()){
		"link":   func(s *served, _ func()) { _ = s.link.Close() },
		"revoke": func(_ *served, revoke func()) { revoke() },
		"share":  func(s *served, _ func()) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, local.FileSystem{})
			revoke := s.AllowWrite(s.staging, s.dir)
			check(t, write(t.Context(), s.client(), s.dir+"/done", nil))
			w := must(s.client().Create(t.Context(), s.dir+"/part"))
			must(w.Write(noise(3 << 20)))
			cut(s, revoke)
			if w.Commit() == nil || s.client().RemoveAll(t.Context(), s.dir) == nil {
				t.Error("a call succeeded afterwards")
			}
			s.Close()
			if left := filesUnder(s.home); len(left) != 1 || left[0] != s.dir+"/done" {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestOfTwoUploadsToOneNameTheFirstStays(t *testing.T) {
	s := serve(t, local.FileSystem{})
	s.AllowWrite(s.staging, s.dir)
	late := must(s.client().Create(t.Context(), s.dir+"/part"))
	check(t, write(t.Context(), s.client(), s.dir+"/part", []byte("first")))
	if err := late.Commit(); !errors.Is(err, fs.ErrExist) || string(must(os.ReadFile(s.dir+"/part"))) != "first" || len(filesUnder(s.dir)) != 1 {
		t.Errorf("got %v, and the files %v", err, filesUnder(s.dir))
	}
}

func TestAStaleAgentCannotMakeTheStagingAgain(t *testing.T) {
	s := serve(t, local.FileSystem{})
	s.AllowWrite(s.staging, s.dir)
	c := s.shared()
	check(t, c.MkdirAll(t.Context(), s.dir), s.link.Close(), write(t.Context(), c, s.dir+"/part", []byte("needs no link")))
	for _, name := range filesUnder(s.home) {
		if name != s.dir+"/part" && !strings.HasPrefix(name, s.staging+"/"+tokenPrefix) {
			t.Errorf("the proof left %s", name)
		}
	}
	check(t, os.RemoveAll(s.staging))
	if write(t.Context(), c, s.dir+"/late", nil) == nil || c.MkdirAll(t.Context(), s.dir) == nil || len(must(os.ReadDir(s.home))) > 0 {
		t.Errorf("it wrote again: %v", must(os.ReadDir(s.home)))
	}
}

func TestOnlyTheVerySameStagingIsProved(t *testing.T) {
	s := serve(t, local.FileSystem{})
	s.AllowWrite(s.staging, s.dir)
	c := s.shared()
	o := must(ask[offer](t.Context(), c, callOffer, "create", s.dir))
	namesake, mirror := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(mirror, o.Token), nil, 0o600))
	for _, o.Staging = range []string{namesake, mirror} {
		if staging, err := c.prove(t.Context(), s.dir, o); staging != nil || err != nil {
			t.Errorf("%s: got %v, %v", o.Staging, staging, err)
		}
	}
	if left := append(filesUnder(namesake), filesUnder(mirror)...); len(left) != 1 {
		t.Errorf("it left %v", left)
	}
}

func TestAFileWrittenHereHasTheSubmittersMode(t *testing.T) {
	s := serve(t, local.FileSystem{})
	s.AllowWrite(s.staging, s.dir)
	o := must(ask[offer](t.Context(), s.client(), callOffer, "create", s.dir))
	check(t, os.Chmod(filepath.Join(s.staging, o.Token), 0o640), write(t.Context(), s.shared(), s.dir+"/part", nil))
	if mode := must(os.Stat(s.dir + "/part")).Mode(); mode != 0o640 {
		t.Errorf("its mode is %v", mode)
	}
}
