package loop

const (
	// maxPeriod bounds the work for each step. Longer cycles are runs of repeats to the Detector.
	maxPeriod = 64
	alertLaps = 3
	// cutSteps is the least length of a cycle that is cut, over all its laps.
	cutSteps = 12
)

// cycle finds exact periods at the end of a sequence of states.
type cycle struct {
	states []uint64 // The last maxPeriod, newest first.
	// matches[i] counts the newest states that equal the one i+1 before them.
	matches []int32
}

// add returns the shortest period that has gone round alertLaps times, and how
// many steps it covers; 0 if there is none.
func (c *cycle) add(state uint64) (period, steps int) {
	for i, earlier := range c.states {
		if earlier != state {
			c.matches[i] = 0
			continue
		}
		c.matches[i]++
		if covered := int(c.matches[i]) + i + 1; covered >= alertLaps*(i+1) && covered > steps {
			period, steps = i+1, covered
		}
	}
	if len(c.states) < maxPeriod {
		c.matches = append(c.matches, 0)
	}
	c.states = pushFront(c.states, state, maxPeriod)
	return period, steps
}

// longEnoughToCut leaves two steps after the alert, for a hold to be placed.
func longEnoughToCut(period, steps int) bool { return steps >= max(cutSteps, alertLaps*period+2) }

// interrupt keeps what came before from counting towards any period.
func (c *cycle) interrupt() { c.states, c.matches = c.states[:0], c.matches[:0] }

// pushFront keeps the newest values of a short list, newest first.
func pushFront[T any](list []T, value T, limit int) []T {
	if len(list) < limit {
		list = append(list, value)
	}
	copy(list[1:], list)
	list[0] = value
	return list
}
