// What etcd has decided for each shard: its primary, epoch, in-sync set and slots.

import { gaugeOf, nodeNamed, shardsOf } from "./cluster.js";
import { offer, onPress } from "./controls.js";
import { fill, find, findInput, findSelect, fromTemplate } from "./dom.js";
import { setAttributes, setShown, setText, showList, showTexts } from "./dom.js";
import { counted, dotted } from "./format.js";
import { order } from "./lab.js";

const SLOT_COUNT = 16384;
const RANGES_SHOWN = 6;

const moveTo = findSelect("#move-to");

/** @typedef {Shard & { nodes: DataNode[] }} Group */

/**
 * By the primary's word: a node that is cut off may not know that it was dropped.
 * @type {(state: State, shard: Group) => string}
 */
function describeRecord(state, { primary: name, nodes }) {
  const primary = nodeNamed(state, name);
  if (!primary || !primary.membership) return "No primary serves";
  const members = gaugeOf(state, primary.name).info.in_sync_members || "";
  const ports = members.split(",").map((member) => Number(member.split(":").pop()));
  const inSync = nodes.filter((node) => ports.includes(node.link_port)).map((node) => node.name);
  return dotted(`${name} leads`, `epoch ${primary.membership.epoch}`,
    inSync.length > 0 && `in sync: ${inSync.join(", ")}`);
}

/** @type {(state: State, node: DataNode) => string[]} */
function describeTroubles(state, { name, membership, state: process }) {
  if (!membership || process !== "running") return [];
  const { move } = gaugeOf(state, name);
  const subject = `${counted(move.slots || 0, "slot")} to shard ${move.target}`;
  return [
    membership.trouble || (membership.coordinator === "down" && "cannot reach etcd"),
    !["leading", "following"].includes(membership.state || "") && membership.state,
    (move.state === "copying" || move.state === "committing") &&
      `moving ${subject}: ${move.state}, ${move.keys_sent} of ${move.keys_total} keys sent`,
    move.state === "failed" && `its last move was undone: ${move.error}`,
  ].flatMap((text) => (text ? [`${name}: ${text}`] : []));
}

/** @param {Shard} shard */
function describeSlots({ slots }) {
  const total = slots.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const ranges = slots.slice(0, RANGES_SHOWN).map(([first, last]) => `${first}–${last}`).join(", ");
  return dotted(counted(total, "slot"), ranges + (slots.length > RANGES_SHOWN ? ", …" : ""));
}

/** @type {(bar: HTMLElement, shard: Shard) => void} */
function showSlots(bar, { slots }) {
  showList(bar, slots, {
    key: (range) => range.join(),
    create: () => document.createElement("i"),
    update(part, [first, last]) {
      part.style.left = `${(100 * first) / SLOT_COUNT}%`;
      part.style.width = `${(100 * (last - first + 1)) / SLOT_COUNT}%`;
    },
  });
}

/** @param {Group} shard */
function createShard({ name }) {
  const element = fromTemplate("shard");
  const add = find("button", element);
  setShown(find(".heading", element), name !== "");
  setShown(find(".bar", element), name !== "");
  setAttributes(add, { "aria-label": `Add node to shard ${name}` });
  onPress(add, () => order("add", name));
  return element;
}

/** @param {State} state */
export function showShards(state) {
  const { status } = state;
  setShown(find("#etcd-panel"), status.etcd.length > 0);
  if (status.etcd.length === 0) return;
  const running = status.etcd.filter((member) => member.state === "running").length;
  setText(find("#members"), `${running} of ${counted(status.etcd.length, "member")} running`);
  setShown(find("#move-form"), status.shards.length > 0);
  offer(moveTo, status.shards.map(({ name }) => name));
  showList(find("#shards"), shardsOf(status), {
    key: ({ name }) => name,
    create: createShard,
    update(element, shard) {
      fill(element, {
        name: `Shard ${shard.name}`,
        slots: describeSlots(shard),
        record: describeRecord(state, shard),
      });
      showSlots(find(".bar", element), shard);
      showTexts(find("ul", element), shard.nodes.flatMap((node) => describeTroubles(state, node)));
    },
  });
}

// In the background, so that a fault can hit it.
onPress(find("#move"), () => order("move", moveTo.value, findInput("#first-slot").value.trim(),
  findInput("#last-slot").value.trim(), "background"));
