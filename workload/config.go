package workload

import (
	"fmt"
	"slices"
)

// Config says where a workload's tenant, agent name and permissions come from.
type Config struct {
	// Rules override all other metadata. For each field, the first matching
	// rule that sets it wins.
	Rules []Rule `yaml:"rules"`
	// Env names the environment variables in which a process describes itself.
	// In a pod only the agent name is taken from them.
	Env        Keys             `yaml:"env"`
	Kubernetes KubernetesConfig `yaml:"kubernetes"`
}

// Keys lists, for each field, the names to look for. The first one present wins.
type Keys struct {
	Tenant      []string `yaml:"tenant"`
	CostCenter  []string `yaml:"cost_center"`
	Agent       []string `yaml:"agent"`
	Criticality []string `yaml:"criticality"`
	GuardPolicy []string `yaml:"guard_policy"`
}

// KubernetesConfig narrows the pods that are observed and names their metadata.
type KubernetesConfig struct {
	// Namespaces and ExcludeNamespaces hold patterns; no Namespaces means all.
	Namespaces        []string `yaml:"namespaces"`
	ExcludeNamespaces []string `yaml:"exclude_namespaces"`
	// The selectors have the syntax of kubectl's --selector.
	NamespaceSelector string `yaml:"namespace_selector"`
	PodSelector       string `yaml:"pod_selector"`
	// Keys names labels or annotations of namespaces and pods.
	Keys Keys `yaml:"keys"`
	// Cgroup is the directory that holds all pods' cgroups; empty to find it.
	Cgroup string `yaml:"cgroup"`
	// Events makes each trip an Event on its pod.
	Events bool `yaml:"events"`
}

// DefaultConfig trusts no workload's context and captures no content.
func DefaultConfig() Config {
	return Config{
		Env: Keys{
			Tenant:     []string{"AGENTOPS_TENANT"},
			CostCenter: []string{"AGENTOPS_COST_CENTER"},
			Agent:      []string{"AGENTOPS_AGENT", "OTEL_SERVICE_NAME"},
		},
		Kubernetes: KubernetesConfig{
			Keys: Keys{
				Tenant:      []string{"agentopsd.io/tenant"},
				CostCenter:  []string{"agentopsd.io/cost-center"},
				Agent:       []string{"agentopsd.io/agent"},
				Criticality: []string{"agentopsd.io/criticality"},
				GuardPolicy: []string{"agentopsd.io/guard-policy"},
			},
			Events: true,
		},
	}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	for i, rule := range c.Rules {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("rules[%d]: %w", i, err)
		}
	}
	if _, err := newSelection(c.Kubernetes); err != nil {
		return fmt.Errorf("kubernetes.%w", err)
	}
	return nil
}

// envNames lists every variable that the config reads. No other is kept.
func (c Config) envNames() []string {
	names := c.Env.all()
	for _, rule := range c.Rules {
		for name := range rule.Match.Env {
			names = append(names, name)
		}
	}
	return names
}

func (k Keys) all() []string {
	return slices.Concat(k.Tenant, k.CostCenter, k.Agent, k.Criticality, k.GuardPolicy)
}

// read takes each field from the first of its keys that lookup knows.
func (k Keys) read(lookup func(key string) string) Settings {
	first := func(keys []string) string {
		for _, key := range keys {
			if value := clean(lookup(key)); value != "" {
				return value
			}
		}
		return ""
	}
	return Settings{
		Tenant:      first(k.Tenant),
		CostCenter:  first(k.CostCenter),
		Agent:       first(k.Agent),
		Criticality: first(k.Criticality),
		GuardPolicy: first(k.GuardPolicy),
	}
}
