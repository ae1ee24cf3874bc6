// Draws each node's answers for the watched key. The verdicts are the lab's judge's.

import { describeRole, nodeNamed } from "./cluster.js";
import { fill, find, fromTemplate, setAttributes, setShown, setText, showList } from "./dom.js";
import { dotted, duration } from "./format.js";

// The window grows with the history, so that the first marks are wide enough to read.
const [LEAST_WINDOW_MS, MOST_WINDOW_MS] = [10000, 30000];
const SLOW_MS = 300;
// A large value is read seldom.
const OLD_MS = 1000;

const WORDS = {
  value: "", nil: "nil", refused: "refused", waiting: "no answer yet", paused: "paused",
  down: "down",
};

/** @param {Span} span */
function markOf({ kind, verdict }) {
  if (verdict === "right") return kind === "nil" ? "no key" : verdict;
  return verdict || (kind === "refused" ? kind : "no answer");
}

/** @param {Span} span */
const labelOf = ({ kind, text }) => (text === null ? WORDS[kind] : text || '""');

/** @type {(track: HTMLElement, spans: Span[], nowMs: number, windowMs: number) => void} */
function showSpans(track, spans, nowMs, windowMs) {
  /** @param {number} atMs */
  const share = (atMs) => Math.min(100, (100 * (nowMs - atMs)) / windowMs);
  showList(track, spans.filter((span) => share(span.to_ms) < 100), {
    // The oldest span loses its start as the lab forgets it.
    key: (span, index) => (index === 0 ? "first" : span.from_ms),
    create: () => fromTemplate("span"),
    update(element, span) {
      const mark = markOf(span);
      setAttributes(element, { "data-mark": mark, title: `${mark}: ${labelOf(span)}` });
      fill(element, { text: mark === "no key" ? "" : labelOf(span) });
      element.style.left = `${100 - share(span.from_ms)}%`;
      element.style.right = `${Math.max(0, share(span.to_ms))}%`;
    },
  });
}

/** @type {(element: HTMLElement, row: WatchRow, nowMs: number) => void} */
function showLatest(element, { spans, ttl_ms: ttlMs, wait_ms: waitMs }, nowMs) {
  const last = spans.at(-1);
  const isSlow = last !== undefined && last.kind === "waiting" && waitMs > SLOW_MS;
  const span = (isSlow && spans.at(-2)) || last;
  if (!span) return fill(element, { answer: "", ttl: "", verdict: "" });
  const ageMs = nowMs - span.to_ms;
  const timing = span === last && ageMs > OLD_MS
    ? `${duration(Math.round(ageMs / 1000) * 1000)} ago`
    : waitMs > SLOW_MS && `took ${duration(waitMs)}`;
  return fill(element, {
    answer: span.kind === "refused" ? WORDS.refused : labelOf(span),
    ttl: span.kind === "value" && ttlMs > 0 ? `TTL ${duration(ttlMs)}` : "",
    verdict: dotted(span.verdict, span.verdict && timing),
  });
}

/** @param {State} state */
export function showTimeline(state) {
  const { status, watch } = state;
  const idle = status.nodes.map(({ name }) => ({ node: name, ttl_ms: 0, wait_ms: 0, spans: [] }));
  /** @type {WatchRow[]} */
  const rows = watch ? watch.rows : idle;
  const ages = rows.flatMap(({ spans }) => spans.slice(0, 1))
    .map((span) => status.uptime_ms - span.from_ms);
  const windowMs = Math.min(MOST_WINDOW_MS, Math.max(LEAST_WINDOW_MS, ...ages));
  setText(find("#window"), `${Math.round(windowMs / 1000)} s ago`);
  setText(find("#watched"), watch ? watch.key : "one key");
  setAttributes(find("#watched"), { class: watch ? "text literal" : "" });
  setShown(find("#slot"), watch !== null && status.shards.length > 0);
  setText(find("#slot"), watch ? `slot ${watch.slot}` : "");
  showList(find("#timeline"), rows, {
    key: (row) => row.node,
    create: () => fromTemplate("timeline-row"),
    update(element, row) {
      const node = nodeNamed(state, row.node);
      fill(element, { name: row.node, role: node ? describeRole(state, node) : "" });
      showSpans(find(".track", element), row.spans, status.uptime_ms, windowMs);
      showLatest(element, row, status.uptime_ms);
    },
  });
}
