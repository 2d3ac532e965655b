# Turns the output of `go test -bench` into Markdown tables. A figure shares its cell with its "-bare" baseline.
function short(n) { return sprintf(n < 100 ? "%.3g" : "%.0f", n) }
/^pkg:/ { package = $2; sub(/.*agentopsd\//, "", package) }
/^Benchmark/ && NF >= 4 {
	name = $1; sub(/^Benchmark/, "", name); sub(/-[0-9]+$/, "", name)
	header = "| " package " |"; rule = "|---|"; row = "| " name " |"
	for (i = 3; i < NF; i += 2) {
		header = header " " $(i + 1) " |"; rule = rule "--:|"; row = row " " short($i)
		if ($(i + 3) == $(i + 1) "-bare") { i += 2; row = row " / " short($i) }
		row = row " |"
	}
	group = name; sub(/\/.*/, "", group)
	if (group header != last) print "\n" header "\n" rule
	last = group header
	print row
}
