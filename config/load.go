package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"
)

// maxSize is the most that a Kubernetes ConfigMap holds.
const maxSize = 1 << 20

// Load reads a file over the defaults. With no path it returns the defaults.
// An error in the file reads "path:line: key: cause".
func Load(path string) (Config, error) {
	_, config, err := Open(path)
	return config, err
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s: larger than the limit of 1 MiB", path)
	}
	return text, nil
}

func parse(path string, text []byte) (Config, error) {
	config := Default()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&config); err != nil && !errors.Is(err, io.EOF) {
		return Config{}, decodeError(path, text, err)
	}
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Config{}, decodeError(path, text, err)
		} else if next.Content[0].ShortTag() != "!!null" {
			return Config{}, fmt.Errorf("%s:%d: a second YAML document would be ignored; remove the --- line", path, next.Line)
		}
	}
	if err := config.Validate(); err != nil {
		return Config{}, validationError(path, text, err)
	}
	return config, nil
}
