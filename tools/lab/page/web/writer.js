// The form that writes, deletes or watches a key.

import { offer, onPress } from "./controls.js";
import { find, findInput, findSelect } from "./dom.js";
import { send } from "./lab.js";

const key = findInput("#key");
const value = findInput("#value");
const ttl = findInput("#ttl");
const target = findSelect("#write-to");
let isFirst = true;

/** @param {{ key: string, value: string, ttl: string }} write */
export function prepareWrite(write) {
  key.value = write.key;
  value.value = write.value;
  ttl.value = write.ttl;
  target.value = "";
}

export const sendWrite = () =>
  send("write", { key: key.value, value: value.value, ttl: ttl.value.trim(), node: target.value });

/** @param {string} name */
export function watchKey(name) {
  key.value = name;
  return send("watch", { key: name });
}

/** @param {State} state */
export function showWriter({ status, watch }) {
  offer(target, ["", ...status.nodes.map(({ name }) => name)], (name) => name || "primary");
  if (isFirst && watch) key.value = watch.key;
  isFirst = false;
}

onPress(find("#write"), sendWrite);
onPress(find("#delete"), () => send("write", { key: key.value, value: null, node: target.value }));
onPress(find("#watch"), () => watchKey(key.value));
