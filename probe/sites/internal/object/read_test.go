package object

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSearchFindsEachOccurrenceOnceAcrossWindows(t *testing.T) {
	texts := []string{"needle", "pin"}
	for at := windowSize - 12; at < windowSize+3; at++ {
		for which, text := range texts {
			data := make([]byte, 3*windowSize)
			copy(data[at:], text)
			copy(data[len(data)-len(text):], text)
			f := &File{r: bytes.NewReader(data), budget: maxBytesRead}
			var found [][2]int
			for position, index := range f.Search(Region{Size: uint64(len(data))}, texts...) {
				found = append(found, [2]int{int(position), index})
			}
			require.Equal(t, [][2]int{{at, which}, {len(data) - len(text), which}}, found)
		}
	}
}

func TestRecordsDoNotStraddleWindows(t *testing.T) {
	record := []byte("twenty-four bytes long..")
	data := bytes.Repeat(record, 20_000)
	f := &File{r: bytes.NewReader(data), budget: maxBytesRead}
	count := 0
	for got := range f.Records(Region{Size: 1 << 40}, len(record)) {
		require.Equal(t, record, got)
		count++
	}
	require.Equal(t, 20_000, count)
}
