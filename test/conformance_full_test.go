//go:build full

package test

import "testing"

func TestConformanceWithPython(t *testing.T) { runConformance(t, true) }
