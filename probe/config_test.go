package probe

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentopsd/agentopsd/internal/glob"
)

func TestConfigNamesItsFaults(t *testing.T) {
	valid := Config{HandshakeDeadline: time.Second, Hosts: []string{"*.LLM.example", "10.0.0.7", "fd00::1"}}
	assert.NoError(t, valid.Validate())
	assert.NoError(t, DefaultConfig().Validate())
	assert.ErrorContains(t, Config{}.Validate(), "handshake_deadline")
	for _, host := range []string{"", "https://llm.example", "llm.example:443", "llm.example/v1", "[a"} {
		assert.ErrorContains(t, Config{HandshakeDeadline: time.Second, Hosts: []string{host}}.Validate(), "hosts[0]", host)
	}
}

func TestProviderHosts(t *testing.T) {
	patterns := hostPatterns(nil)
	for _, host := range []string{"api.openai.com", "us-east5-aiplatform.googleapis.com", "bedrock-runtime.eu-west-1.amazonaws.com", "acme.openai.azure.com"} {
		assert.True(t, glob.FitsAny(patterns, host), host)
	}
	for _, host := range []string{"api.openai.com.example", "storage.googleapis.com", "s3.amazonaws.com"} {
		assert.False(t, glob.FitsAny(patterns, host), host)
	}
}

func TestServerNamesAreInert(t *testing.T) {
	assert.Equal(t, "a.b??31m??", serverName([]byte("A.b\x1b[31m\xff\n\x00rest")))
}
