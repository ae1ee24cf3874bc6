// The corner that lists the pending orders, and says why one was refused.

import { isPending } from "./cluster.js";
import { fill, find, setShown, showTexts } from "./dom.js";
import { duration } from "./format.js";

const notice = find("#notice");
/** @type {Set<number> | undefined} */
let settled;

/** @param {string} text An empty one takes the notice away. */
export function notify(text) {
  fill(notice, { text });
  setShown(notice, text !== "");
}

/** @type {(order: Order, nowMs: number) => string} */
function describePending({ state, text, at_ms: atMs }, nowMs) {
  const seconds = Math.floor((nowMs - atMs) / 1000);
  const age = seconds > 0 ? ` (${duration(seconds * 1000)})` : "";
  return `${state === "running" ? "Under way" : "Waiting"}: ${text}${age}`;
}

/** @param {State} state */
export function showOrders({ status }) {
  const pending = status.orders.filter(isPending);
  showTexts(find("#pending"), pending.map((order) => describePending(order, status.uptime_ms)));
  const ended = status.orders.filter((order) => !isPending(order));
  for (const { number, text, error } of ended) {
    if (error && settled && !settled.has(number)) notify(`Failed: ${text}\n${error}`);
  }
  settled = new Set(ended.map(({ number }) => number));
}

find("button", notice).onclick = () => notify("");
