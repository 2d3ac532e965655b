package loop

// generation is the least number of keys that a memory keeps, at two to four a
// move. It keeps at most twice as many.
const generation = 1536

// memory recalls when states and results were last seen, in bounded space.
type memory struct{ young, old map[uint64]sighting }

type sighting struct {
	step int32 // 0 if never.
	// progress is the count of fruitful steps at the time.
	progress int32
	// times counts the sightings of a state since it was last absent for long.
	times int32
}

func (m *memory) recall(key uint64) sighting {
	if s, ok := m.young[key]; ok {
		return s
	}
	return m.old[key]
}

func (m *memory) note(key uint64, s sighting) {
	if m.young == nil || len(m.young) >= generation {
		m.old, m.young = m.young, map[uint64]sighting{}
	}
	m.young[key] = s
}
