package ledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentopsd/agentopsd/ledger/clickhouse"
)

// Config is the ledger section of the configuration.
type Config struct {
	// Retention takes days as well, as in "90d".
	Retention  model.Duration   `yaml:"retention"`
	MaxSizeMB  int64            `yaml:"max_size_mb"`
	ClickHouse ClickHouseConfig `yaml:"clickhouse"`
}

// ClickHouseConfig says where calls are shipped. With no URL they are not.
type ClickHouseConfig struct {
	URL      string        `yaml:"url"`
	Interval time.Duration `yaml:"interval"`
	Timeout  time.Duration `yaml:"timeout"`
}

// DefaultConfig keeps a quarter of a year, on the node only.
func DefaultConfig() Config {
	return Config{
		Retention:  model.Duration(93 * 24 * time.Hour),
		MaxSizeMB:  4096,
		ClickHouse: ClickHouseConfig{Interval: 5 * time.Second, Timeout: 30 * time.Second},
	}
}

// Validate names the first key that is wrong.
func (c Config) Validate() error {
	switch {
	case c.Retention <= 0:
		return errors.New("retention: must be positive, such as 90d")
	case c.MaxSizeMB < 1 || c.MaxSizeMB > 1<<30:
		return errors.New("max_size_mb: must be from 1 to 1073741824")
	case c.ClickHouse.Interval < 10*time.Millisecond:
		return errors.New("clickhouse.interval: must be at least 10ms")
	case c.ClickHouse.Timeout <= 0:
		return errors.New("clickhouse.timeout: must be positive")
	case c.ClickHouse.URL == "":
		return nil
	}
	if _, err := clickhouse.New(c.ClickHouse.URL); err != nil {
		return fmt.Errorf("clickhouse.url: %w", err)
	}
	return nil
}
