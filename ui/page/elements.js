// Every name on the page came from an observed program, so elements are only
// ever built from text nodes.

/** @typedef {Node|string|false|null|undefined} Child */
/** @typedef {{Calls: number, InputTokens: number, OutputTokens: number, CacheReadTokens: number, Cost: number,
 *   CacheSavings: number, EstimatedCalls: number, EstimatedCost: number, UnpricedCalls: number, FailedCalls: number}} Totals */
/** @typedef {{TimeMicros: number, Conversation: string, Tenant: string, Agent: string, Rule: string, Action: string,
 *   WouldCut: boolean, ErrorType: string, Summary: string, FirstStep: number, Step: number}} Trip */

/**
 * @param {string} selector A tag and its classes, as in "td.number".
 * @param {...Child} children
 * @returns {HTMLElement}
 */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.filter(Boolean));
  return element;
}

/** @type {(text: string) => HTMLElement} A name that cannot stretch the page or reverse its neighbours. */
const nameOf = (text) => Object.assign(el("bdi.name", text || "(none)"), { title: text });

/** @type {(id: string, title: Child, ...children: Child[]) => HTMLElement} */
const card = (id, title, ...children) => Object.assign(el("section", el("h2", title), ...children), { id });

/** @type {(headings: HTMLElement[], rows: HTMLElement[]) => HTMLElement} */
const table = (headings, rows) => el("div.scroll", el("table", el("thead", el("tr", ...headings)), el("tbody", ...rows)));

/** @type {() => URLSearchParams} What is shown is kept in the fragment, for Back and Reload. */
const view = () => new URLSearchParams(location.hash.slice(1));

/** @type {(key: string, value: string, ...children: Child[]) => HTMLElement} */
function link(key, value, ...children) {
  const target = view();
  target.set(key, value);
  return Object.assign(el("a", ...children), { href: `#${target}` });
}

/** @type {(trip: Trip) => HTMLElement} */
const tripBadge = (trip) =>
  trip.Action === "cut" ? el("span.badge.cut", "cut") : el("span.badge", trip.WouldCut ? "would cut" : "alert");

/** @type {(options: Intl.NumberFormatOptions) => (n: number) => string} */
const numbers = (options) => new Intl.NumberFormat("en-US", options).format;
const whole = numbers({});
const compact = numbers({ notation: "compact", maximumFractionDigits: 1 });
const percent = numbers({ style: "percent" });
const cents = numbers({ style: "currency", currency: "USD" });
const fractions = numbers({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

/** @type {(billionths: number) => string} */
const dollars = (billionths) => (billionths !== 0 && Math.abs(billionths) < 1e8 ? fractions : cents)(billionths / 1e9);

/** @type {(totals: Totals) => string} A cost that leaves out unpriced calls says so. */
function costOf(totals) {
  if (totals.UnpricedCalls === 0) return dollars(totals.Cost);
  return totals.Cost === 0 ? "unpriced" : `≥ ${dollars(totals.Cost)}`;
}

/** @type {(n: number, noun: string) => string} */
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(micros: number) => string} */
const moment = (micros) => new Date(micros / 1000).toISOString().slice(0, 19).replace("T", " ");

/** @type {(micros: number) => string} */
function duration(micros) {
  if (micros < 1e6) return `${Math.round(micros / 1e3)} ms`;
  return micros < 120e6 ? `${(micros / 1e6).toFixed(1)} s` : `${Math.round(micros / 60e6)} min`;
}
