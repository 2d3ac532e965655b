package main

import "github.com/spf13/cobra"

func dataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.PersistentFlags().StringVar(dir, "data-dir", "/var/lib/agentopsd", "`directory` of the ledger and the control socket")
}

func configFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "YAML configuration `file`")
}
