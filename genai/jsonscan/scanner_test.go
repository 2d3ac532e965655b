package jsonscan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func scanInPieces(root *Node[*strings.Builder], document string, size int) (string, error) {
	var s Scanner[*strings.Builder]
	var out strings.Builder
	s.Reset(root, &out)
	for piece := range slices.Chunk([]byte(document), size) {
		s.Write(piece)
	}
	err := s.Finish()
	return out.String(), err
}

func write(out *strings.Builder, p []byte) { out.Write(p) }

func writeLine(out *strings.Builder, p []byte) { fmt.Fprintf(out, "%s\n", p) }

// everyToken writes a line for each token, as tokensOf does with encoding/json.
func everyToken() *Node[*strings.Builder] {
	n := &Node[*strings.Builder]{
		Key: writeLine, Atom: writeLine, Text: write,
		Open:  func(out *strings.Builder, kind Kind) { out.WriteString([]string{"{\n", "[\n", ""}[kind]) },
		Close: func(out *strings.Builder, kind Kind) { out.WriteString([]string{"}\n", "]\n", "\n"}[kind]) },
	}
	n.Other, n.Element = n, n
	return n
}

func tokensOf(document string) string {
	var out strings.Builder
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	for {
		switch token, err := decoder.Token(); {
		case err != nil:
			return out.String()
		case token == nil:
			out.WriteString("null\n")
		default:
			fmt.Fprintln(&out, token)
		}
	}
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e+3,true,false,null,{},[]],"":{"b\u0041\n":""}}`, " [ 1 ,\r\n\t2 ] ", `12`, `"\"\\\/\b\f\n\r\t\\"`,
		`"\ud83d\ude00 \u00e9 é"`, `"\ud83d"`, `"\ud83d\ud83d\ude00"`, `"\ud83d\n"`, `"\ude00x"`, `["\\","]\"}"]`,
		`"\ud83d\u00"`, `"\x"`, `{"a" 1}`, `[1}`, `{"a":`, `<html>`,
	} {
		f.Add(seed)
	}
	whole := everyToken()
	skipping := Array(&Node[*strings.Builder]{Raw: write, Atom: write})
	f.Fuzz(func(t *testing.T, document string) {
		got, err := scanInPieces(whole, document, len(document)+1)
		valid := json.Valid([]byte(document)) && utf8.ValidString(document) && len(document) < MaxShort
		if valid {
			require.NoError(t, err)
			require.Equal(t, tokensOf(document), got)
		}
		for _, size := range []int{1, 2, 3, 7, 13} {
			split, splitErr := scanInPieces(whole, document, size)
			require.Equal(t, got, split)
			require.Equal(t, err, splitErr)
			if raw, err := scanInPieces(skipping, "[["+document+"],7]", size); valid {
				require.NoError(t, err)
				require.Equal(t, "["+document+"]7", raw)
			}
		}
	})
}

func TestLongStrings(t *testing.T) {
	var text strings.Builder
	for run := range 300 {
		text.WriteString(strings.Repeat("x", run*run%5000) + []string{"\n", `"`, `\`, "<", "😀"}[run%5])
	}
	text.WriteString(strings.Repeat("a\n", scratchSize))
	quoted, err := json.Marshal(text.String())
	require.NoError(t, err)
	document := fmt.Sprintf(`{"skipped":%s,"nested":[%[1]s],"text":%[1]s,"short":%[1]s}`, quoted)
	root := Object(Fields[*strings.Builder]{"text": Text(write), "short": Short(write)})
	for _, size := range []int{5, 4099, len(document)} {
		got, err := scanInPieces(root, document, size)
		require.NoError(t, err)
		assert.True(t, text.String()+text.String()[:MaxShort] == got, "in pieces of %d", size)
	}
}

func TestNodesPickWhatTheyName(t *testing.T) {
	type out = *strings.Builder
	root := Merge(
		Object(Fields[out]{"usage.n": Int(func(o out, n int64) { fmt.Fprint(o, "n=", n, " ") }), "io.example/key": Short(write)}),
		Object(Fields[out]{"usage.f": Float(func(o out, f float64) { fmt.Fprint(o, "f=", f, " ") })}),
		Object(Fields[out]{"on": Bool(func(o out, on bool) { fmt.Fprint(o, on, " ") })}),
	)
	got, err := scanInPieces(root, `{"other":{"usage":{"n":9}},"usage":{"n":1,"n":"2","n":3.0,"n":3.5,"n":null,"n":1e99,"n":[4],"f":NaN,"f":-0.5},
		"on":null,"on":false,"io.example/key":"dotted"} {"usage":"text"}`, 3)
	require.NoError(t, err)
	assert.Equal(t, "n=1 n=2 n=3 f=-0.5 false dotted", got)
}

func TestErrors(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, root := range []*Node[*strings.Builder]{everyToken(), Array[*strings.Builder](&Node[*strings.Builder]{}), nil} {
		for document, want := range map[string]error{
			nested(MaxDepth): nil, nested(MaxDepth + 1): ErrDepth, `["a`: ErrTruncated, `[1,`: ErrTruncated, `<html>`: ErrSyntax, ``: nil,
		} {
			_, err := scanInPieces(root, document, 64)
			assert.Equal(t, want, err, "%.20s", document)
		}
	}
}
