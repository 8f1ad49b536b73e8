package madeup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Save writes one recording into a folder or, if the ranks do not share a clock, one for each.
func (s *Simulated) Save(folder string) (paths []string, err error) {
	save := func(name string, ranks ...int) error {
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		paths = append(paths, file.Name())
		return errors.Join(s.Record(file, ranks...), file.Close())
	}
	if !s.HasOwnClocks && !s.HasWallClocks {
		err = save("job.rec")
		return paths, err
	}
	for rank := 0; rank < s.Ranks && err == nil; rank++ {
		err = save(fmt.Sprintf("job.r%d.rec", rank), rank)
	}
	return paths, err
}
