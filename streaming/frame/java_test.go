package frame

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"gomr/conf"
)

func TestJavaDouble(t *testing.T) {
	for want, f := range map[string]float64{
		"0.0": 0, "-0.0": math.Copysign(0, -1), "3.0": 3, "0.001": 0.001, "5.0E-4": 0.0005, "9999999.0": 9999999,
		"1.0E7": 1e7, "-1.2345678905E9": -1234567890.5, "1.0E100": 1e100, "1.0E-10": 1e-10, "4.9E-324": 5e-324,
		"1.7976931348623157E308": math.MaxFloat64, "NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1),
	} {
		if got := string(AppendJavaDouble([]byte("x"), f)); got != "x"+want {
			t.Errorf("got %s, want x%s", got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "f")
		if back, err := strconv.ParseFloat(string(AppendJavaDouble(nil, f)), 64); err != nil || back != f {
			t.Fatalf("it reads back as %v, %v", back, err)
		}
	})
}

func TestTypedText(t *testing.T) {
	const vector, mapping = "\x08\x00\x00\x00", "\x0a\x00\x00\x00"
	for _, c := range []struct{ want, value string }{
		{"01ab", "\x00" + sized("\x01\xab")},
		{"7a", "\xc8" + sized("z")},
		{"-1", "\x01\xff"},
		{"true", "\x02\x05"},
		{"-2", "\x03\xff\xff\xff\xfe"},
		{"1099511627776", "\x04\x00\x00\x01\x00\x00\x00\x00\x00"},
		{"0.1", "\x05\x3d\xcc\xcc\xcd"},
		{"1.4E-45", "\x05\x00\x00\x00\x01"},
		{"1.5", "\x06\x3f\xf8\x00\x00\x00\x00\x00\x00"},
		{"\xffé", typedString("\xffé")},
		{"[1, [], [a, {}]]", vector + "\x03\x01\x01" + vector + "\x00\x09" + typedString("a") + mapping + "\x00\xff"},
		{"{-1=2, 1=3}", mapping + "\x03\x01\x01\x01\x01\x01\xff\x01\x02\x01\x01\x01\x03"},
		{"{aa={1=0, 2=0}, b=0}", mapping + "\x02" + typedString("b") + "\x01\x00" +
			typedString("aa") + mapping + "\x02\x01\x02\x01\x00\x01\x01\x01\x00"},
	} {
		if got, err := AppendText([]byte("x"), conf.Typed, []byte(c.value)); err != nil || string(got) != "x"+c.want {
			t.Errorf("%q shows as %q and %v, want x%s", c.value, got, err, c.want)
		}
	}
}

// FuzzTypedText checks that the printer and the scanner agree on what one value is.
func FuzzTypedText(f *testing.F) {
	for _, seed := range []string{"", "\xff", "\x09", "\x03\x00", "\x01ab", "\x07\x00\x00\x00\x02a", "\x0a\x7f\xff\xff\xff",
		"\x0a\x00\x00\x00\x02\x01b\x02\x00\x01a\x09\xff", nested(maxDepth), nested(maxDepth + 1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		records, _ := drain(t, NewDecoder(strings.NewReader(value+"\x02\x01"), typed, roomy))
		valid := len(records) == 1 && records[0].Key == value
		if _, err := AppendText(nil, conf.Typed, []byte(value)); valid != (err == nil) {
			t.Fatalf("the scanner says %v, the printer %v", valid, err)
		}
	})
}

func TestCompareUTF16(t *testing.T) {
	texts := rapid.SliceOfN(rapid.SampledFrom([]rune("az\u00e9\ud7ff\ue000\uffff\U00010000\U0010ffff")), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := texts.Draw(t, "a"), texts.Draw(t, "b")
		if got, want := CompareUTF16([]byte(string(a)), []byte(string(b))), slices.Compare(utf16.Encode(a), utf16.Encode(b)); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestVLong(t *testing.T) {
	for n, stored := range map[int64]string{
		0: "\x00", 127: "\x7f", 128: "\x8f\x80", 256: "\x8e\x01\x00", -112: "\x90", -113: "\x87\x70", -257: "\x86\x01\x00",
		math.MaxInt64: "\x88\x7f\xff\xff\xff\xff\xff\xff\xff", math.MinInt64: "\x80\x7f\xff\xff\xff\xff\xff\xff\xff",
	} {
		if got := AppendVLong(nil, n); string(got) != stored {
			t.Errorf("%d is stored as %q, want %q", n, got, stored)
		}
		if got, size, err := ParseVLong([]byte(stored + "x")); got != n || size != len(stored) || err != nil {
			t.Errorf("%q reads as %d, %d, %v", stored, got, size, err)
		}
		if _, _, err := ParseVLong([]byte(stored[:len(stored)-1])); err == nil {
			t.Errorf("%q is read without its last byte", stored)
		}
	}
}

func TestWritableRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of := anyType.Draw(t, "type")
		value := drawValue(t, of)
		stored := AppendWritable(nil, of, []byte(value))
		if got, err := ParseWritable([]byte("x"), of, stored); err != nil || string(got) != "x"+value {
			t.Fatalf("%q comes back as %q and %v", value, got, err)
		}
		if _, err := ParseWritable(nil, of, append(stored, 0)); err == nil {
			t.Fatal("a byte too many is accepted")
		}
	})
}

func FuzzWritable(f *testing.F) {
	f.Add(uint8(conf.Text), []byte("\x02ab"))
	f.Add(uint8(conf.VInt), []byte("\x8b\x01\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, number uint8, stored []byte) {
		of := conf.Type(number) % (conf.Double + 1)
		value, err := ParseWritable(nil, of, stored)
		if err != nil {
			return
		}
		if again, err := ParseWritable(nil, of, AppendWritable(nil, of, value)); err != nil || !slices.Equal(again, value) {
			t.Fatalf("%q comes back as %q and %v", value, again, err)
		}
	})
}
