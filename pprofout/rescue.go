package pprofout

import (
	"errors"
	"fmt"
	"os"

	"github.com/google/pprof/profile"
)

// Rescue saves a profile whose own place has failed, as on a full disk, in a temporary
// folder. It returns the path, if there is one, and the failure with what became of it.
func Rescue(p *profile.Profile, err error) (string, error) {
	for _, folder := range []string{os.TempDir(), "/var/tmp", "/dev/shm"} {
		file, createErr := os.CreateTemp(folder, "gpublame-*.pb.gz")
		if createErr != nil {
			continue
		}
		if errors.Join(Write(file, p), file.Close()) == nil {
			return file.Name(), fmt.Errorf("%w; the profile is in %s instead", err, file.Name())
		}
		_ = os.Remove(file.Name())
	}
	return "", fmt.Errorf("the profile was not saved: %w", err)
}
