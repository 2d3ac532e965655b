package workload

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentopsd/agentopsd/internal/glob"
)

// Rule gives Settings to the workloads that it matches.
type Rule struct {
	Match    Match `yaml:"match"`
	Settings `yaml:",inline"`
}

// Match selects workloads. Every value is a shell pattern, all that are given
// must fit, and an empty Match selects everything.
type Match struct {
	Name       string `yaml:"name"`
	Executable string `yaml:"executable"` // The base name or the whole path.
	User       string `yaml:"user"`       // The name or the number.
	Cgroup     string `yaml:"cgroup"`     // The process's cgroup or one above it.
	Unit       string `yaml:"unit"`
	Namespace  string `yaml:"namespace"`
	Container  string `yaml:"container"`

	Env             map[string]string `yaml:"env"`
	PodLabels       map[string]string `yaml:"pod_labels"`
	NamespaceLabels map[string]string `yaml:"namespace_labels"`
}

func (r Rule) validate() error {
	if r.Settings == (Settings{}) {
		return errors.New("sets nothing")
	}
	m := r.Match
	patterns := []string{m.Name, m.Executable, m.User, m.Cgroup, m.Unit, m.Namespace, m.Container}
	for _, byKey := range []map[string]string{m.Env, m.PodLabels, m.NamespaceLabels} {
		patterns = slices.AppendSeq(patterns, maps.Values(byKey))
	}
	return glob.Check(patterns...)
}

func (m Match) fits(id *Identity, p *process, pod Pod) bool {
	return fitsOne(m.Name, id.Name) &&
		fitsOne(m.Executable, id.Executable, p.path) &&
		fitsOne(m.User, p.user, p.uid) &&
		fitsOne(m.Cgroup, p.cgroup.lineage()...) &&
		fitsOne(m.Unit, p.cgroup.unit()) &&
		fitsOne(m.Namespace, id.Namespace) &&
		fitsOne(m.Container, id.ContainerName) &&
		fitsByKey(m.Env, p.env) &&
		fitsByKey(m.PodLabels, pod.Meta.Labels) &&
		fitsByKey(m.NamespaceLabels, pod.NamespaceMeta.Labels)
}

// fitsOne reports whether the pattern is absent or fits a value that is present.
func fitsOne(pattern string, values ...string) bool {
	return pattern == "" || slices.ContainsFunc(values, func(v string) bool { return v != "" && glob.Fits(pattern, v) })
}

func fitsByKey(patterns, values map[string]string) bool {
	for key, pattern := range patterns {
		if value, ok := values[key]; !ok || !glob.Fits(pattern, value) {
			return false
		}
	}
	return true
}
