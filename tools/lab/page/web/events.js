// What has happened, the latest first.

import { fill, find, fromTemplate, showList } from "./dom.js";

/** @param {State} state */
export function showEvents({ events }) {
  showList(find("#events"), [...events].reverse(), {
    key: ({ number }) => number,
    create({ at_ms: atMs, text }) {
      const item = fromTemplate("event");
      fill(item, { time: `${(atMs / 1000).toFixed(1)} s`, text });
      item.classList.toggle("failed", text.startsWith("failed: "));
      return item;
    },
    update() {},
  });
}
