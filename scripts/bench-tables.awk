# Turns the output of `go test -bench` into Markdown tables.
/^pkg:/ { package = $2; sub(/.*agentopsd\//, "", package) }
/^Benchmark/ && NF >= 4 {
	name = $1; sub(/^Benchmark/, "", name); sub(/-[0-9]+$/, "", name)
	header = "| " package " |"; rule = "|---|"; row = "| " name " |"
	for (i = 3; i < NF; i += 2) { header = header " " $(i + 1) " |"; rule = rule "--:|"; row = row " " $i " |" }
	if (header != last) print "\n" header "\n" rule
	last = header
	print row
}
