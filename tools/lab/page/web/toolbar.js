// The header: what this lab is, and the orders that concern all of it.

import { isOn, onPress } from "./controls.js";
import { find, setAttributes, setShown, setText } from "./dom.js";
import { dotted, duration } from "./format.js";
import { order, send } from "./lab.js";

const FAILOVER_BY = { lab: "the lab", sentinel: "three Sentinels", manual: "hand", etcd: "etcd" };

const traffic = find("#traffic");

/** @param {State} state */
export function showToolbar({ status, traffic: hasTraffic, is_audit: isAudit }) {
  setText(find("#summary"), dotted(
    isAudit && "Audit",
    status.server,
    `failover by ${FAILOVER_BY[status.failover]}`,
    `Sentinel on port ${status.sentinel_port}, service ${status.service}`,
    status.advanced_ms > 0 && `time advanced by ${duration(status.advanced_ms)}`,
  ));
  setAttributes(traffic, { "aria-pressed": hasTraffic });
  // Each shard has its own.
  for (const id of ["#failover", "#add"]) setShown(find(id), status.shards.length === 0);
}

onPress(traffic, () => send("traffic", { on: !isOn(traffic, "aria-pressed") }));
onPress(find("#failover"), () => order("failover"));
onPress(find("#add"), () => order("add"));
onPress(find("#heal"), () => order("heal"));
