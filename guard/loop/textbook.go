package loop

const (
	textbookWindow  = 10
	textbookRepeats = 3
)

// Textbook is the usual rule: the same call 3 times in the last 10, whatever
// its results. The zero value is ready.
type Textbook struct{ calls []uint64 }

// Judge takes the moves of one step.
func (t *Textbook) Judge(moves []Move) (f Finding) {
	for i := range moves {
		m := &moves[i]
		if m.talk {
			continue
		}
		t.calls = pushFront(t.calls, m.digest, textbookWindow)
		repeats, oldest := 0, 0
		for age, digest := range t.calls {
			if digest == m.digest {
				repeats, oldest = repeats+1, age
			}
		}
		if repeats >= textbookRepeats {
			f = Finding{Level: Cut, Rule: RepeatedCall, Repeats: repeats, Steps: oldest + 1, Tools: []string{m.name}}
		}
	}
	return f
}
