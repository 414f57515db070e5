package ship

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gomr/conf"
	"gomr/dfs/local"
)

func TestPartsAreDecompressedAndJoined(t *testing.T) {
	s := newSite(t)
	parts := []string{s.write("part-0", "a\n"), s.write("part-1.gz", gzipped(t, "b\n")), s.write("part-2", "")}
	dirs := fresh(t, s.folder(conf.File{Step: "count", Name: "d/n", Parts: parts}, conf.File{Step: "idle", Name: "none"}))
	wantContents(t, dirs.Work, map[string]string{"d": "/", "d/n": "744 a\nb\n", "none": "744 "})

	s = newSite(t)
	_, err := s.cache(conf.File{Step: "count", Name: "n", Parts: []string{s.write("part-0.gz", "plain")}})
	wantError(t, err, "cannot ship the output of step count", "gzip")
}

func TestRefillReachesIntoCopiedAndLinkedFolders(t *testing.T) {
	s := newSite(t)
	s.write("small/a", "a")
	for number := range maxCopyEntries + 1 {
		s.write(fmt.Sprint("large/", number), "")
	}
	files := []conf.File{
		{Step: "x", Name: "small/n"}, {Step: "x", Name: "large/n"}, {Step: "y", Name: "grown"},
		{Path: s.dir + "/small", Name: "small"}, {Path: s.dir + "/large", Name: "large"},
	}
	cache, err := s.cache(files...)
	check(t, err)
	fresh(t, cache.NewFolder(s.scratch+"/1-"))

	long := strings.Repeat("x", maxCopyBytes/16+1)
	files[0].Parts = []string{s.write("part", "42")}
	files[1].Parts = files[0].Parts
	for path := s.write("long", long); len(files[2].Parts) < 16; {
		files[2].Parts = append(files[2].Parts, path)
	}
	check(t, cache.Refill(t.Context(), files, local.FileSystem{}))
	work := fresh(t, cache.NewFolder(s.scratch+"/1-")).Work
	for _, name := range []string{"small/n", "large/n"} {
		if text, err := os.ReadFile(work + "/" + name); string(text) != "42" {
			t.Errorf("%s holds %q, %v", name, text, err)
		}
	}
	_, linkErr := os.Readlink(work + "/grown")
	if info, err := os.Stat(work + "/grown"); err != nil || linkErr != nil || info.Size() != int64(16*len(long)) {
		t.Errorf("got %v, %v, %v", info, err, linkErr)
	}
}

func TestABundleIsTheTaskFolder(t *testing.T) {
	s := newSite(t)
	bundle := s.write("job.bundle", pack(t, ".zip", item{"bin/m", 0o755, "map"}, item{"job.yaml", 0o644, "job"}, item{"m", symlink, "bin/m"}))
	folder := s.folder(
		conf.File{Path: s.write("extra", "extra"), Name: "#extra"},
		conf.File{Step: "count", Name: "bin/n", Parts: []string{s.write("part", "42")}},
		conf.File{Path: bundle, Name: ".", Unpack: true, UnpackLimit: unpackLimit},
	)
	for range 2 {
		work := fresh(t, folder).Work
		wantContents(t, work, map[string]string{
			"#extra": "744 extra", "bin": "/", "bin/m": "755 map", "bin/n": "744 42", "job.yaml": "744 job", "m": "-> bin/m",
		})
		check(t, os.RemoveAll(work+"/bin"), os.WriteFile(work+"/stray", nil, 0o644))
	}
}
