package tlsparse

import (
	"bytes"
	"encoding/binary"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
)

const (
	eventLengthSize = 4
	minEventFrame   = 16 // The prelude and both checksums.
)

// eventStream makes a document of the payload of each AWS event-stream frame.
// A frame is delivered only once its checksum has been verified.
type eventStream struct {
	length  fixed
	missing int // Bytes of the current frame still to come.
	partial buffer
	decoder eventstream.Decoder
	reader  bytes.Reader
	payload []byte
}

func (e *eventStream) write(out *documents, p []byte) error {
	conn := out.call.conn
	for len(p) > 0 {
		if e.missing == 0 {
			earlier := e.length.have
			length, _ := e.length.fill(p, eventLengthSize)
			if length == nil {
				return e.partial.add(conn, p)
			}
			size := binary.BigEndian.Uint32(length)
			if size > maxEventFrame {
				return errFrameSize
			}
			if size < minEventFrame {
				return errFraming
			}
			e.missing = int(size) - int(earlier)
		}
		if len(p) < e.missing {
			e.missing -= len(p)
			return e.partial.add(conn, p)
		}
		frame, err := e.partial.complete(conn, p[:e.missing])
		if err != nil {
			return err
		}
		p, e.missing = p[e.missing:], 0
		if err := e.deliver(out, frame); err != nil {
			return err
		}
	}
	return nil
}

func (e *eventStream) deliver(out *documents, frame []byte) error {
	const keptPayload = 4 << 10
	if e.payload == nil {
		e.payload = make([]byte, keptPayload)
	}
	e.reader.Reset(frame)
	message, err := e.decoder.Decode(&e.reader, e.payload)
	e.reader.Reset(nil)
	if err != nil {
		return errFraming
	}
	header := func(name string) string {
		value, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(value)
	}
	switch header(":message-type") {
	case "exception":
		out.begin("exception:" + header(":exception-type"))
	case "error":
		out.begin("exception:" + header(":error-code"))
	default:
		out.begin(header(":event-type"))
	}
	out.write(message.Payload)
	out.finish()
	return nil
}

func (e *eventStream) finish(*documents) error {
	if len(e.partial) > 0 {
		return errFraming
	}
	return nil
}

func (e *eventStream) resync() bool { return false }
