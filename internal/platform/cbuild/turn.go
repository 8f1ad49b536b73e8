package cbuild

import (
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// longestTurn bounds the wait for a builder that is stopped, or whose host is down.
const longestTurn = 2 * time.Minute

// awaitTurn returns when nobody else is building a folder, or it is built. That only
// saves the ranks of a job from all compiling at once: where locks do not work, or do
// not reach other hosts, install copes.
func awaitTurn(folder string) (done func()) {
	// NFS locks only a file that is open for writing.
	lock, err := os.OpenFile(folder+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return func() {}
	}
	pause := 20 * time.Millisecond
	for deadline := time.Now().Add(longestTurn); time.Now().Before(deadline); pause = min(2*pause, 500*time.Millisecond) {
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) || checkBuild(folder) == nil {
			break
		}
		time.Sleep(pause/2 + rand.N(pause))
	}
	return func() {
		_ = os.Remove(lock.Name())
		_ = lock.Close()
	}
}
