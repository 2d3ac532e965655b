/** @typedef {{StartMicros: number, LatencyMicros: number, Step: number, Outcome: string}} Timed */
/** @typedef {Timed & {Name: string}} Tool */
/** @typedef {Timed & {Model: string, Tenant: string, Agent: string, TraceID: string, InputTokens: number,
 *   OutputTokens: number, UsageSource: string, Priced: boolean, Cost: number}} Call */
/** @typedef {{Calls: ?Call[], Tools: ?Tool[], Trips: ?Trip[], Truncated: boolean}} Timeline */

/** @type {(data: Timeline, key: string) => HTMLElement} */
function drawTimeline(data, key) {
  const [calls, tools, trips] = [data.Calls, data.Tools, data.Trips].map((rows) => (rows ?? []).toReversed());
  if (calls.length === 0) return card("steps", "Conversation", el("p.quiet", "The ledger has no finished call of this conversation."));

  const events = [...calls, ...tools];
  const start = Math.min(...events.map((event) => event.StartMicros));
  const length = Math.max(1, ...events.map((event) => event.StartMicros + event.LatencyMicros - start));
  const loops = trips.filter((trip) => trip.ErrorType === "REASONING_DEADLOCK");

  /** @type {(kind: "call"|"tool", event: Timed, name: string, ...figures: string[]) => HTMLElement} */
  function row(kind, event, name, ...figures) {
    const looping = loops.some((trip) => trip.FirstStep <= event.Step && event.Step <= trip.Step);
    const bar = el(kind === "call" ? "div.span.series-0" : "div.span.series-2");
    bar.style.marginLeft = `${(100 * (event.StartMicros - start)) / length}%`;
    bar.style.width = `${(100 * event.LatencyMicros) / length}%`;
    return el(`tr.${kind}.${looping ? "loop" : ""}`,
      el("td.quiet", kind === "call" && String(event.Step)),
      el("td", nameOf(name), kind === "call" && looping && el("span.badge", "loop"),
        event.Outcome !== "ok" && el("span.failed", " ", nameOf(event.Outcome))),
      el("td.lane", bar),
      ...[duration(event.LatencyMicros), ...figures].map((figure) => el("td.number", figure)));
  }

  const rows = [
    ...calls.map((call) => [call.StartMicros, row("call", call, call.Model, ...callFigures(call))]),
    ...tools.map((tool) => [tool.StartMicros, row("tool", tool, tool.Name, "", "", "")]),
    ...trips.map((trip) => [trip.TimeMicros, el("tr.tripped", el("td"),
      Object.assign(el("td", tripBadge(trip), el("b", trip.Rule), " ", trip.Summary), { colSpan: 6 }))]),
  ].sort(([a], [b]) => a - b).map(([, element]) => element);

  const [first] = calls;
  return card("steps", el("span", "Conversation of ", nameOf(first.Agent)),
    el("p.quiet", nameOf(first.Tenant), ` · ${moment(start)} · ${counted(calls.length, "call")} and ${counted(tools.length, "tool")}`,
      ` in ${duration(length)}`, data.Truncated && ", the latest only", " · key ", nameOf(key), ` · trace ${first.TraceID}`),
    table([el("th", "Step"), el("th", "Model or tool"), el("th.lane", "Time"),
      ...["Took", "In", "Out", "Cost"].map((heading) => el("th.number", heading))], rows));
}

/** @type {(call: Call) => string[]} A tilde marks what the provider did not report. */
function callFigures(call) {
  if (call.UsageSource === "missing") return ["–", "–", "–"];
  const mark = call.UsageSource === "reported" ? "" : "~";
  return [mark + whole(call.InputTokens), mark + whole(call.OutputTokens), call.Priced ? mark + dollars(call.Cost) : "unpriced"];
}
