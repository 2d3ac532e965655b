package probe

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
)

const goClientVariable = "PROBE_TEST_GO_CLIENT"

func TestMain(m *testing.M) {
	if os.Getenv(goClientVariable) != "" {
		runGoClient()
		return
	}
	os.Exit(m.Run())
}

// countingConn stands for the wrappers that dialers put around a connection.
type countingConn struct {
	net.Conn
	calls int
}

// runGoClient speaks the open, ask and close commands of testdata/client.py.
func runGoClient() {
	conns := map[string]net.Conn{}
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		words := strings.Fields(commands.Text())
		var err error
		switch name := words[1]; words[0] {
		case "open":
			if conns[name], err = net.Dial("tcp", net.JoinHostPort(words[3], words[4])); words[2] == "wrapped" {
				conns[name] = &countingConn{Conn: conns[name], calls: 1}
			}
			if words[2] != "plain" {
				conns[name] = tls.Client(conns[name], &tls.Config{ServerName: words[5], InsecureSkipVerify: true})
			}
		case "ask":
			sent, _ := strconv.Atoi(words[3])
			wanted, _ := strconv.Atoi(words[4])
			if _, err = fmt.Fprintf(conns[name], "POST /%s %d %d\n%s", words[2], sent, wanted, filler(name, sent)); err == nil {
				_, err = io.CopyN(io.Discard, conns[name], int64(wanted))
			}
		case "time":
			count, _ := strconv.Atoi(words[2])
			var cost float64
			if cost, err = timeReads(conns[name], count); err == nil {
				fmt.Println(cost)
				continue
			}
		case "close":
			err = conns[name].Close()
		}
		if err != nil {
			fmt.Println("failed:", err)
		} else {
			fmt.Println("ok")
		}
	}
}
