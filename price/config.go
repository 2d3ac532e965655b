package price

// Config is the "prices" section of the configuration.
type Config struct {
	// File is a pydantic/genai-prices data file, whose prices win over the built-in ones.
	File string `yaml:"file"`
}

// DefaultConfig uses the built-in table alone.
func DefaultConfig() Config { return Config{} }

// Validate reports the first mistake in the configuration.
func (c Config) Validate() error { return nil }
