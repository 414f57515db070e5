//go:build full

package test

import "testing"

func TestManyCrashes(t *testing.T) { runCrashes(t, *firstCrashSeed+100, 4, 4) }
