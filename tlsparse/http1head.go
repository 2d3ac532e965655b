package tlsparse

import (
	"bufio"
	"bytes"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

var methods = []string{"POST ", "GET ", "PUT ", "DELETE ", "HEAD ", "OPTIONS ", "PATCH ", "CONNECT ", "TRACE "}

func startsWithMethod(p []byte) bool {
	return slices.ContainsFunc(methods, func(method string) bool { return hasPrefix(p, method) })
}

// startsWithRequestLine is strict enough to tell a request from a piece of a body.
func startsWithRequestLine(p []byte) bool {
	if !startsWithMethod(p) {
		return false
	}
	line, _, complete := bytes.Cut(p, newline)
	_, _, ok := parseRequestLine(string(bytes.TrimSuffix(line, []byte{'\r'})))
	return complete && ok
}

func parseRequestLine(line string) (method, target string, ok bool) {
	method, rest, _ := strings.Cut(line, " ")
	target, version, _ := strings.Cut(rest, " ")
	return method, target, httpguts.ValidHeaderFieldName(method) && target != "" && isHTTP1(version)
}

func parseStatusLine(line string) (status int, ok bool) {
	version, rest, _ := strings.Cut(line, " ")
	digits, _, _ := strings.Cut(rest, " ")
	status, err := strconv.Atoi(digits)
	return status, isHTTP1(version) && err == nil && status >= 100 && status <= 999
}

func isHTTP1(version string) bool { return version == "HTTP/1.1" || version == "HTTP/1.0" }

type headReader struct {
	source   bytes.Reader
	buffered bufio.Reader
	text     textproto.Reader
}

var headReaders = sync.Pool{New: func() any { return new(headReader) }}

// parseHead splits a block that ends in a blank line into its first line and its headers.
func parseHead(block []byte) (string, http.Header, error) {
	r := headReaders.Get().(*headReader)
	defer headReaders.Put(r)
	r.source.Reset(block)
	defer r.source.Reset(nil)
	r.buffered.Reset(&r.source)
	r.text.R = &r.buffered

	line, err := r.text.ReadLine()
	if err != nil {
		return "", nil, errFraming
	}
	header, err := r.text.ReadMIMEHeader()
	if err != nil {
		return "", nil, errFraming // The cause quotes the header, which may be a credential.
	}
	return line, http.Header(header), nil
}

// blankLine finds the end of a block of lines that arrives in pieces.
type blankLine struct {
	inText bool // The current line has more than a CR.
}

// find returns the length of p up to and including the first blank line, or -1.
func (b *blankLine) find(p []byte) int {
	for rest := p; ; {
		line, next, complete := bytes.Cut(rest, newline)
		b.inText = b.inText || len(line) > 1 || (len(line) == 1 && line[0] != '\r')
		if !complete {
			return -1
		}
		if !b.inText {
			return len(p) - len(next)
		}
		b.inText, rest = false, next
	}
}

func hasToken(header http.Header, name, token string) bool {
	return httpguts.HeaderValuesContainsToken(header[name], token)
}
