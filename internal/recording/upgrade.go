package recording

import "gpublame/attribution/event"

const releasedLightSamplePeriod = 11_900_000

// upgrade fills in what a chunk of an earlier version says in another way.
func upgrade(chunk *Chunk, version uint32) {
	if version >= 3 || chunk.Run == nil {
		return
	}
	if chunk.Run.Light {
		chunk.Events.SamplePeriod = releasedLightSamplePeriod
	}
	for i, loss := range chunk.Run.Losses {
		chunk.Run.Losses[i] = event.LossFromWords(loss.Count, loss.Detail)
	}
	for i, notice := range chunk.Run.Notices {
		chunk.Run.Notices[i] = event.NoticeFromWords(notice.Text)
	}
}
