package host

import (
	"slices"
	"strings"
	"testing"
)

// A change to these paths would part clusters from their data.
func TestDataFolders(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for _, test := range []struct{ xdg, asked, host, want string }{
		{"", "", "a", "/home/ann/.local/share/gomr/data/lab/a-ca978112"},
		{"relative", "", "b", "/home/ann/.local/share/gomr/data/lab/b-3e23e816"},
		{"/x", "", "ann@a:22/..", "/x/gomr/data/lab/ann_a_22_..-7a38442d"},
		{"/x", "", strings.Repeat("n", 512), "/x/gomr/data/lab/" + strings.Repeat("n", 64) + "-a9064c9a"},
		{"/x", "/ssd ~/big", "a", "/ssd /home/ann/big"},
	} {
		t.Setenv("XDG_DATA_HOME", test.xdg)
		if got, err := DataFolders(strings.Fields(test.asked), "lab", test.host); err != nil || !slices.Equal(got, strings.Fields(test.want)) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
	if got, err := DataFolders(nil, "..", "a"); err == nil {
		t.Errorf("got %q", got)
	}
}
