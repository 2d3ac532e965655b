package spanbuild

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Configured reports whether the OTEL_* variables ask for spans to be sent.
func Configured() bool {
	_, endpoint := otlpSetting("ENDPOINT")
	exporters := strings.ToLower(cmp.Or(getenv("OTEL_TRACES_EXPORTER"), "otlp"))
	return endpoint != "" && strings.Contains(exporters, "otlp") && !strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true")
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// otlpSetting reads the variable for traces or, failing that, the general one.
func otlpSetting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if getenv(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, getenv(name)
}

// positiveSetting reads a number, which is ignored if invalid as the specification requires.
func positiveSetting(name string, fallback int) int {
	if n, err := strconv.Atoi(getenv(name)); err == nil && n > 0 {
		return n
	}
	return fallback
}

// newOTLP returns the SDK's exporter for the configured protocol. That reads
// the endpoint, headers, TLS, compression and timeout variables itself.
func newOTLP(ctx context.Context) (sdktrace.SpanExporter, error) {
	endpointName, endpoint := otlpSetting("ENDPOINT")
	u, err := url.Parse(endpoint)
	isURL := err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")

	name, protocol := otlpSetting("PROTOCOL")
	switch strings.ToLower(protocol) {
	case "", "http/protobuf", "http/json":
		if !isURL { // The SDK would send to localhost instead.
			return nil, fmt.Errorf("%s must be an http or https URL, such as http://collector:4318", endpointName)
		}
		return otlptracehttp.New(ctx, otlptracehttp.WithRetry(briefRetries))
	case "grpc":
		options := []otlptracegrpc.Option{otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(briefRetries))}
		if !isURL { // A gRPC target, such as collector:4317.
			options = append(options, otlptracegrpc.WithEndpoint(endpoint))
		}
		return otlptracegrpc.New(ctx, options...)
	}
	return nil, fmt.Errorf("%s must be http/protobuf, http/json or grpc, not %q", name, protocol)
}

// briefRetries leaves long outages to the sender, which can be stopped sooner
// and does not give up.
var briefRetries = otlptracehttp.RetryConfig{
	Enabled: true, InitialInterval: 200 * time.Millisecond, MaxInterval: time.Second, MaxElapsedTime: 2 * time.Second,
}

// transient reports whether the SDK ran out of retries, as it does for a collector
// that is unreachable or answers 429 or 503. It has no error value for that.
func transient(err error) bool { return strings.Contains(err.Error(), "max retry time") }

func scheduleDelay() time.Duration {
	return time.Duration(positiveSetting("OTEL_BSP_SCHEDULE_DELAY", 1000)) * time.Millisecond
}

func maxBatchSpans() int { return positiveSetting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512) }
