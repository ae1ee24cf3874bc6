// Which node follows which, and how each link stands.

import { describeRole, gaugeOf, nodeNamed, shardsOf } from "./cluster.js";
import { fill, find, fromTemplate, setAttributes, showList } from "./dom.js";
import { dotted, duration } from "./format.js";

const HEALTHY_LAG_MS = 200;

/** @type {(from: Process, to: Process) => boolean} */
const isBlocked = (from, to) =>
  from.faults.blocked_to.includes(to.name) || to.faults.blocked_from.includes(from.name);

/** @type {(node: DataNode, upstream: DataNode) => [text: string, health: string]} */
function describeLink(node, upstream) {
  const [downwards, upwards] = [isBlocked(upstream, node), isBlocked(node, upstream)];
  if (node.faults.cut || upstream.faults.cut) return ["cut", "broken"];
  if (node.faults.partitioned || upstream.faults.partitioned || (downwards && upwards)) {
    return ["stalled", "broken"];
  }
  if (downwards || upwards) return [downwards ? "stalled →" : "← stalled", "broken"];
  if (node.state !== "running") return ["unknown", "broken"];
  if (node.link !== "up") return ["link down", "broken"];
  if (node.lag_ms === null) return ["lag unknown", "slow"];
  const isSlow = node.lag_ms > HEALTHY_LAG_MS || node.faults.lag_ms + upstream.faults.lag_ms > 0;
  return isSlow ? [`lag ${duration(node.lag_ms)}`, "slow"] : ["in step", "good"];
}

/**
 * Each node after the one that it follows. Nodes that follow in a circle come last.
 * @type {(nodes: DataNode[]) => [node: DataNode, depth: number][]}
 */
function inTreeOrder(nodes) {
  /** @type {Map<DataNode, number>} */
  const depths = new Map();
  /** @type {(node: DataNode, depth: number) => void} */
  function visit(node, depth) {
    if (depths.has(node)) return;
    depths.set(node, depth);
    for (const other of nodes) if (other.follows === node.name) visit(other, depth + 1);
  }
  const primaries = nodes.filter(({ role }) => role === "primary");
  for (const node of [...primaries, ...nodes.filter(({ follows }) => !follows), ...nodes]) {
    visit(node, 0);
  }
  return [...depths];
}

/** @param {State} state */
export function showTopology(state) {
  const rows = shardsOf(state.status).flatMap(({ nodes }) => inTreeOrder(nodes));
  showList(find("#topology"), rows, {
    key: ([node]) => node.name,
    create: () => fromTemplate("branch"),
    update(row, [node, depth]) {
      const upstream = nodeNamed(state, node.follows);
      const [link, health] = upstream ? describeLink(node, upstream) : ["", "none"];
      // In a shard, a write with a key gets MOVED whatever the setting.
      const forwards = !node.shard &&
        gaugeOf(state, node.name).settings["replica-writes"] === "forward";
      const details = upstream
        ? dotted(depth !== 1 && `follows ${upstream.name}`, forwards && "forwards writes")
        : dotted(node.shard && `shard ${node.shard}`);
      const about = `${describeRole(state, node)}\n${details}`.trim();
      fill(row, { link, name: node.name, about });
      setAttributes(row, {
        "data-health": health, "data-role": node.role, "data-state": node.state,
      });
    },
  });
}
