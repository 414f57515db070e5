package keys

import (
	"bytes"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var decimalPattern = regexp.MustCompile(`^[ \t]*([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?([0-9]+))?)[ \t]*\r?$`)

// referenceDecimal returns a text's value, or nil if it is no number.
func referenceDecimal(text string) *big.Rat {
	m := decimalPattern.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	value, _ := new(big.Rat).SetString(m[1])
	return value
}

var anyDecimal = rapid.OneOf(
	rapid.StringMatching(` ?[+-]?([019]{1,3}\.?[01]{0,3}|\.[015]{1,3})([eE][+-]?0?[0-3])?\t?\r?`),
	rapid.StringMatching(`-?[0-9]{1,25}(\.[0-9]{0,25})?(e-?(2[45][0-9]|[12]?[0-9]))?`),
)

func decimalTerm(text string) ([]byte, error) {
	var d decimal
	if err := d.parse([]byte(text)); err != nil {
		return nil, err
	}
	return d.appendTerm(nil), nil
}

func checkDecimals(t rapid.TB, a, b string) {
	termA, errA := decimalTerm(a)
	termB, errB := decimalTerm(b)
	valueA, valueB := referenceDecimal(a), referenceDecimal(b)
	if (errA == nil) != (valueA != nil) || (errB == nil) != (valueB != nil) {
		t.Fatalf("%q gives %v and %q gives %v", a, errA, b, errB)
	}
	if errA != nil || errB != nil {
		return
	}
	if got, want := bytes.Compare(termA, termB), valueA.Cmp(valueB); got != want {
		t.Fatalf("%q and %q compare as %d, want %d", a, b, got, want)
	}
	p := termPrinter{rest: append(termA, termB...)}
	if p.term(false); referenceDecimal(string(p.text)).Cmp(valueA) != 0 || !bytes.Equal(p.rest, termB) {
		t.Fatalf("%q is shown as %q", a, p.text)
	}
}

func TestDecimalsMatchReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.OneOf(anyDecimal, anyDecimal, keyOf("1", ".", "e", "-", " ", "\r", "x")), 8, 8).Draw(t, "texts")
		for i, a := range texts {
			for _, b := range texts[i:] {
				checkDecimals(t, a, b)
			}
		}
	})
}

func FuzzDecimal(f *testing.F) {
	f.Add("1e3", " +1000.0\r")
	f.Add("-.001e-300", "-1e")
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, text := range []string{a, b} {
			if m := decimalPattern.FindStringSubmatch(text); m != nil && len(m[2]) > 4 {
				t.Skip("the reference would write out every zero")
			}
		}
		checkDecimals(t, a, b)
	})
}

func TestExtremeDecimals(t *testing.T) {
	long := "1" + strings.Repeat("0", 100_000)
	var previous []byte
	for _, text := range []string{
		"-1e999999999999999999", "-" + long + ".1", "-1e100000", "-1e-999999999999999999", "0e999999999999999999",
		"1e-999999999999999999", "1e-300", long, long + ".1", "1e999999999999999998", "1e0999999999999999999",
	} {
		term, err := decimalTerm(text)
		if err != nil || bytes.Compare(previous, term) >= 0 || skipTerms(append(term, 1, 1), 1) != len(term) {
			t.Errorf("%.30s has the term %.30x and %v", text, term, err)
		}
		previous = term
	}
	if _, err := decimalTerm("1e1000000000000000000"); !errors.Is(err, errExponent) {
		t.Errorf("got %v", err)
	}
}

func TestDecimalTermsAreShort(t *testing.T) {
	for text, want := range map[string]int{"0": 1, "42": 2, "-1000000": 2, "0.25": 2, "1767225599": 6, "1.5e-9": 3} {
		if term, _ := decimalTerm(text); len(term) != want {
			t.Errorf("%s takes %d bytes, want %d", text, len(term), want)
		}
	}
}
