package launch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDeadlinesStandStillWhileTheUserIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := newUser(nil)
		began, expired := time.Now(), make(chan time.Time)
		u.after(time.Second, func() { expired <- time.Now() })
		time.Sleep(tick / 2)
		must(t, u.talk(t.Context(), func() error { time.Sleep(time.Hour); return nil }))
		wantEqual(t, (<-expired).Sub(began), time.Hour+time.Second)
	})
}

func TestALoginThatHangsGivesUpItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, logins, began := newUser(nil), make(semaphore, 1), time.Now()
		for _, c := range []struct {
			hangs bool
			at    time.Duration
		}{{false, 0}, {true, 0}, {false, turnTime}} {
			done, err := u.pace(t.Context(), logins)
			must(t, err)
			wantEqual(t, time.Since(began), c.at)
			if !c.hangs {
				done()
			}
		}
	})
}
