package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentopsd/agentopsd/internal/daemon"
	"github.com/agentopsd/agentopsd/ledger"
)

func dataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.PersistentFlags().StringVar(dir, "data-dir", ledger.DefaultDir, "`directory` of the ledger and the control socket")
}

func configFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "YAML configuration `file`")
}

// daemonFlags adds the flags that `run` and `serve` share.
func daemonFlags(cmd *cobra.Command, listen string) *daemon.Options {
	level := new(slog.LevelVar)
	options := &daemon.Options{
		Version: version(),
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})),
	}
	configFlag(cmd, &options.ConfigFile)
	dataDirFlag(cmd, &options.DataDir)
	flags := cmd.Flags()
	flags.BoolVar(&options.Enforce, "enforce", false, "cut the connections of runaway agents, instead of only alerting")
	flags.StringVar(&options.Listen, "listen", listen, "`address` for /metrics, /healthz and /readyz")
	flags.TextVar(level, "log-level", new(slog.LevelVar), "`level`: debug, info, warn or error")
	return options
}
