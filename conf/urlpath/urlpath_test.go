package urlpath

import (
	"path"
	"testing"
)

func TestParse(t *testing.T) {
	for p, want := range map[string][2]string{
		"gomr:///a/b":       {"gomr://", "/a/b"},
		"gomr://":           {"gomr://", "/"},
		"hdfs://nn:8020/a/": {"hdfs://nn:8020", "/a/"},
		"s3://bucket":       {"s3://bucket", "/"},
		"":                  {"", ""},
		"/a/gomr:///b":      {"", "/a/gomr:///b"},
		"./gomr:///a":       {"", "./gomr:///a"},
		"gomr:/a":           {"", "gomr:/a"},
		"chunk:17":          {"", "chunk:17"},
		"3s://a":            {"", "3s://a"},
		"://a":              {"", "://a"},
	} {
		if root, rest := Parse(p); [2]string{root, rest} != want {
			t.Errorf("Parse(%q) = %q, %q; want %q", p, root, rest, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, test := range [][3]string{
		{"/a/b/c", "/a", "b/c"}, {"/a", "/", "a"}, {"/a", "/a", "."}, {"/ab", "/a", ""},
		{"gomr:///a", "gomr:///", "a"}, {"gomr:///a", "/", ""}, {"/a", "gomr:///", ""}, {"s3://ab/c", "s3://a/", ""},
	} {
		if got, ok := Within(test[0], test[1]); got != test[2] || ok != (got != "") {
			t.Errorf("Within(%q, %q) = %q, %v", test[0], test[1], got, ok)
		}
	}
}

// FuzzBeneathARoot holds each function to that of package path.
func FuzzBeneathARoot(f *testing.F) {
	for _, seed := range []string{"", "a", "a//b/", "../..", "a/../gomr:///b", "%20?#"} {
		f.Add(seed, "../c")
	}
	f.Fuzz(func(t *testing.T, p, other string) {
		p = "/" + p
		for _, root := range []string{"", Cluster, "s3://bucket"} {
			dir, name := Split(root + p)
			wantDir, wantName := path.Split(p)
			got := [...]string{Root(root + p), Clean(root + p), Dir(root + p), Base(root + p), Join(root+p, other), dir, name}
			want := [...]string{root, root + path.Clean(p), root + path.Dir(p), path.Base(p), root + path.Join(p, other), root + wantDir, wantName}
			if got != want || !IsAbs(root+p) || IsPlain(root+p) != (root == "") {
				t.Errorf("%q: got %q, want %q", root+p, got, want)
			}
		}
	})
}
