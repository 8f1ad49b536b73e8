package load

import (
	"errors"
	"fmt"

	"gpublame/internal/torchtrace"
)

const mostNamed = 10 // unfit files

// unfitFiles is why some files cannot be used. A job may have a process that uses no GPU, as a
// server's front end does, so its trace is only left out.
type unfitFiles struct{ problems, hostOnly []error }

func (u *unfitFiles) add(err error) {
	if errors.Is(err, torchtrace.ErrNoCUDA) {
		u.hostOnly = append(u.hostOnly, err)
	} else if err != nil {
		u.problems = append(u.problems, err)
	}
}

// err takes the number of all the files.
func (u *unfitFiles) err(files int) error {
	problems := u.problems
	if len(u.hostOnly) == files {
		problems = u.hostOnly
	}
	if more := len(problems) - mostNamed; more > 0 {
		problems = append(problems[:mostNamed], fmt.Errorf("and %d more files", more))
	}
	return errors.Join(problems...)
}

func (u *unfitFiles) notes() []string {
	if len(u.hostOnly) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("No CUDA call was seen in %d of the traces, which are left out.", len(u.hostOnly))}
}
