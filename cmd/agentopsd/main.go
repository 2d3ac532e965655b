// Command agentopsd traces, prices and guards the LLM calls of unmodified programs.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{Use: "agentopsd", SilenceUsage: true, SilenceErrors: true}
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "agentopsd:", err)
		os.Exit(1)
	}
}
