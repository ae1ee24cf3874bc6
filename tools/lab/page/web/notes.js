// The lines under the timeline, which explain what its marks cannot.

import { gaugeOf, nodeNamed, shardsOf } from "./cluster.js";
import { find, showTexts } from "./dom.js";
import { aheadOrBehind, duration } from "./format.js";

const CLOCK_GAP_MS = 1000;
const HINT = "To see an expired read, set a replica's Expiry to naive and its Lag to 1 s, then " +
  "press Write.";

/** @type {(state: State, primary: DataNode) => string[]} */
function explainClock(state, { name, faults }) {
  const offset = gaugeOf(state, name).info.primary_clock_offset_ms;
  if (offset === undefined || state.status.orders.some(isChangingClocks)) return [];
  const aheadMs = Number(offset) + faults.skew_ms;
  if (aheadMs > CLOCK_GAP_MS) {
    return [`Cluster time, by which TTLs run, is ${duration(aheadMs)} ahead of the real time. It ` +
      "followed a primary's clock forward, so every key with less than that left expired at " +
      "once. It never runs backwards, even when the clock is put right; new TTLs last their " +
      "full length."];
  }
  if (Math.abs(faults.skew_ms) <= CLOCK_GAP_MS) return [];
  return [`${name}'s clock is ${aheadOrBehind(faults.skew_ms)}. Cluster time never runs ` +
    "backwards, so TTLs are not affected; dates such as EXAT's follow the clock."];
}

/**
 * Until such an order ends, the node's clock and the lab's account of it differ.
 * @param {Order} order
 */
const isChangingClocks = ({ text, state }) => state === "running" && /^skew /i.test(text);

/** @param {WatchRow[]} rows */
function explainRefusals(rows) {
  return rows.flatMap(({ node, spans }) => spans
    .filter(({ kind }) => kind === "refused").slice(-1)
    .map(({ text }) => `${node} refused: ${text}`));
}

/** @type {(groups: FindingGroup[], key: string) => string[]} */
function explainLosses(groups, key) {
  return groups
    .filter(({ verdict }) => verdict === "lost acknowledged write")
    .flatMap(({ findings }) => findings.filter((finding) => finding.key === key)).slice(-1)
    .map(({ node, command }) => `Lost write: ${node} acknowledged a ${command} of this key, and ` +
      "the next primary never got it.");
}

/** @param {State} state */
export function showNotes(state) {
  const { status, watch, findings } = state;
  const clocks = shardsOf(status).flatMap((shard) => {
    const primary = nodeNamed(state, shard.primary);
    return (primary ? explainClock(state, primary) : [])
      .map((text) => (shard.name ? `Shard ${shard.name}: ${text}` : text));
  });
  const notes = [
    ...(watch ? explainRefusals(watch.rows) : []),
    ...(watch && findings ? explainLosses(findings.groups, watch.key) : []),
    ...clocks,
  ];
  const hasHint = !watch && status.is_lapse && status.failover !== "etcd" && !state.is_audit;
  showTexts(find("#notes"), hasHint ? [HINT, ...notes] : notes);
}
