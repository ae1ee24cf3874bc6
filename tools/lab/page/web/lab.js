// The connection to the lab: polls its state, and sends it what the user asks for.

import { isPending } from "./cluster.js";
import { notify } from "./orders.js";

const POLL_MS = 250;
const RETRY_MS = 1000;
const SILENCE_MS = 2000;

/** @type {Set<{ number: number | null, resolve: () => void }>} */
const awaited = new Set();

/**
 * Resolves once the page shows the outcome. A refusal becomes a notice.
 * @type {(action: string, body: unknown) => Promise<void>}
 */
export async function send(action, body) {
  notify("");
  try {
    const response = await fetch(`/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (response.ok) {
      const { order: number } = await response.json();
      await new Promise((resolve) => awaited.add({ number, resolve: () => resolve(null) }));
    } else {
      notify(`Refused: ${await response.text()}`);
    }
  } catch {
    notify("The lab did not answer.");
  }
}

/** @param {string[]} words */
export const order = (...words) => send("order", words);

/** @type {(node: string, name: string, value: string) => Promise<void>} */
export const configure = (node, name, value) => send("configure", { node, name, value });

/**
 * @param {(state: State) => void} onState
 * @param {(trouble: "silent" | "gone") => void} onTrouble
 */
export async function poll(onState, onTrouble) {
  // Only a state that was asked for after an order was taken can tell its outcome.
  const known = [...awaited];
  const silence = setTimeout(() => onTrouble("silent"), SILENCE_MS);
  /** @type {State | null} */
  const state = await fetch("/state").then((response) => response.json()).catch(() => null);
  clearTimeout(silence);
  setTimeout(() => poll(onState, onTrouble), state ? POLL_MS : RETRY_MS);
  const pending = state ? state.status.orders.filter(isPending) : [];
  for (const entry of known) {
    if (pending.some(({ number }) => number === entry.number)) continue;
    awaited.delete(entry);
    entry.resolve();
  }
  if (state) onState(state);
  else onTrouble("gone");
}
