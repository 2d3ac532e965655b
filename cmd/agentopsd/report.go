package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentopsd/agentopsd/config"
	"github.com/agentopsd/agentopsd/ledger"
	"github.com/agentopsd/agentopsd/ledger/clickhouse"
	"github.com/agentopsd/agentopsd/ledger/report"
)

func newReportCommand() *cobra.Command {
	var request report.Request
	var dataDir, configFile, clickHouseURL string
	var fleet bool
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show spend from the ledger",
		Example: `  sudo agentopsd report --by tenant,model --since 7d
  sudo agentopsd report --by cost_center,day --since 2026-01-01 --until 2026-02-01 --format csv
  agentopsd report --clickhouse http://reader@clickhouse:8123/agents`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := request.Plan()
			if err != nil {
				return err
			}
			settings, err := config.Load(configFile)
			if err != nil {
				return err
			}
			if fleet {
				if clickHouseURL = settings.Ledger.ClickHouse.URL; clickHouseURL == "" {
					return errors.New("--fleet needs a --config that sets ledger.clickhouse.url")
				}
			}
			if clickHouseURL != "" {
				client, err := clickhouse.New(clickHouseURL)
				if err != nil {
					return err
				}
				return plan.Write(cmd.Context(), cmd.OutOrStdout(), client)
			}
			local, err := ledger.Read(cmd.Context(), dataDir)
			if err != nil {
				return err
			}
			defer local.Close()
			return plan.Write(cmd.Context(), cmd.OutOrStdout(), local)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&request.By, "by", []string{"tenant", "agent", "model"}, "`keys` to group by: "+report.KeyNames)
	flags.StringVar(&request.Since, "since", "24h", "start `time`: an age (90m, 7d), a UTC date or an RFC 3339 time")
	flags.StringVar(&request.Until, "until", "", "end `time`, not included; written like --since")
	flags.StringVar(&request.Format, "format", "table", "output `format`: table, csv or json")
	flags.StringVar(&clickHouseURL, "clickhouse", "", "read from the ClickHouse at this `URL` instead of the local ledger")
	flags.BoolVar(&fleet, "fleet", false, "read from the ClickHouse that --config names")
	dataDirFlag(cmd, &dataDir)
	configFlag(cmd, &configFile)
	cmd.MarkFlagsMutuallyExclusive("fleet", "clickhouse")
	return cmd
}
