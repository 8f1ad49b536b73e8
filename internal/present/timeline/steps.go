package timeline

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// A turn is kept as its loop, thread, number, start and end.
const (
	turnSize    = 4 + 4 + 8 + 8 + 8
	turnsInHand = 1 << 14
)

// keptTurns has the turns of every loop, since only the run's end shows which is that of the steps.
// That spares a reading of the recording, which a pipe would not allow. Many go to a file with no name.
type keptTurns struct {
	latest  []byte
	earlier *os.File
	size    int64 // of earlier
	err     error
}

func (k *keptTurns) add(turn loops.Turn) {
	order := binary.LittleEndian
	k.latest = order.AppendUint32(order.AppendUint32(k.latest, uint32(turn.Loop)), uint32(turn.Thread))
	k.latest = order.AppendUint64(order.AppendUint64(order.AppendUint64(k.latest, uint64(turn.Number)), uint64(turn.Start)), uint64(turn.End))
	if len(k.latest) == turnsInHand*turnSize {
		if k.err == nil {
			k.err = k.putAside()
		}
		k.latest = k.latest[:0]
	}
}

func (k *keptTurns) putAside() (err error) {
	if k.earlier == nil {
		if k.earlier, err = os.CreateTemp("", "gpublame-steps-"); err != nil {
			return err
		}
		_ = os.Remove(k.earlier.Name())
	}
	n, err := k.earlier.Write(k.latest)
	k.size += int64(n)
	return err
}

func (k *keptTurns) close() { _ = k.earlier.Close() }

func (d *drawing) drawSteps(k *keptTurns, loop loops.ID) error {
	if k.err != nil {
		return k.err
	}
	in, order := bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(k.earlier, 0, k.size), bytes.NewReader(k.latest)), blockSize), binary.LittleEndian
	turn := make([]byte, turnSize)
	for range (k.size + int64(len(k.latest))) / turnSize {
		if _, err := io.ReadFull(in, turn); err != nil {
			return err
		}
		if order.Uint32(turn) != uint32(loop) {
			continue
		}
		start, end := int64(order.Uint64(turn[16:])), int64(order.Uint64(turn[24:]))
		track := d.rows.thread(event.ThreadID(order.Uint32(turn[4:]))).steps.place(d.trace, start, end)
		d.trace.addEvent(typeBegin, track, start, message{}.bytes(eventOwnName, fmt.Append(nil, "step ", order.Uint64(turn[8:]))))
		d.trace.addEvent(typeEnd, track, end)
	}
	return nil
}
