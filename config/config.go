// Package config composes the stages' settings into one strictly read YAML file.
package config

import (
	"fmt"
	"iter"
	"maps"
	"reflect"

	"github.com/agentopsd/agentopsd/alert"
	"github.com/agentopsd/agentopsd/conversation"
	"github.com/agentopsd/agentopsd/guard"
	"github.com/agentopsd/agentopsd/ledger"
	"github.com/agentopsd/agentopsd/metrics"
	"github.com/agentopsd/agentopsd/price"
	"github.com/agentopsd/agentopsd/probe"
	"github.com/agentopsd/agentopsd/quota"
	"github.com/agentopsd/agentopsd/spanbuild"
	"github.com/agentopsd/agentopsd/workload"
)

// Config is the whole file. Each section belongs to the package that uses it.
type Config struct {
	Capture       probe.Config        `yaml:"capture"`
	Workloads     workload.Config     `yaml:"workloads"`
	Prices        price.Config        `yaml:"prices"`
	Conversations conversation.Config `yaml:"conversations"`
	Traces        spanbuild.Config    `yaml:"traces"`
	Metrics       metrics.Config      `yaml:"metrics"`
	Guard         guard.Config        `yaml:"guard"`
	Alerts        alert.Config        `yaml:"alerts"`
	Ledger        ledger.Config       `yaml:"ledger"`
	Quota         quota.Config        `yaml:"quota"`
}

// Default is what an empty file means.
func Default() Config {
	return Config{
		Capture:       probe.DefaultConfig(),
		Workloads:     workload.DefaultConfig(),
		Prices:        price.DefaultConfig(),
		Conversations: conversation.DefaultConfig(),
		Traces:        spanbuild.DefaultConfig(),
		Metrics:       metrics.DefaultConfig(),
		Guard:         guard.DefaultConfig(),
		Alerts:        alert.DefaultConfig(),
		Ledger:        ledger.DefaultConfig(),
		Quota:         quota.DefaultConfig(),
	}
}

// Validate reports the first fault, starting with the path of its key.
func (c Config) Validate() error {
	for key, section := range c.sections() {
		if err := section.Validate(); err != nil {
			return fmt.Errorf("%s.%w", key, err)
		}
	}
	return nil
}

// Changed lists the keys of the sections that differ.
func (c Config) Changed(other Config) []string {
	var keys []string
	others := maps.Collect(other.sections())
	for key, section := range c.sections() {
		if !reflect.DeepEqual(section, others[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}

type section interface{ Validate() error }

func (c Config) sections() iter.Seq2[string, section] {
	return func(yield func(string, section) bool) {
		for field, value := range reflect.ValueOf(c).Fields() {
			if !yield(field.Tag.Get("yaml"), value.Interface().(section)) {
				return
			}
		}
	}
}
