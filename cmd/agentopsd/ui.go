package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentopsd/agentopsd/ledger"
	"github.com/agentopsd/agentopsd/ui"
)

func newUICommand() *cobra.Command {
	var dataDir, address string
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a page of spend, conversations and trips on loopback",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			local, err := ledger.Read(ctx, dataDir)
			if err != nil {
				return err
			}
			defer local.Close()
			server, err := ui.Listen(address, local)
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), server.URL())
			fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser. Ctrl-C stops the page.")
			return server.Serve(ctx)
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:0", "loopback `address`; port 0 picks a free one")
	dataDirFlag(cmd, &dataDir)
	return cmd
}
