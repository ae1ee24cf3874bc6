// A row for each process: its state, its settings, and the orders that it takes.

import { gaugeOf, nodeNamed, processesOf } from "./cluster.js";
import { isOn, onChoice, onPress, showChoice } from "./controls.js";
import { fill, find, findSelect, fromTemplate } from "./dom.js";
import { setAttributes, setShown, showList } from "./dom.js";
import { counted, dotted, duration } from "./format.js";
import { configure, order } from "./lab.js";

/** @type {Record<string, { ms: number[], zero: string, sign: string }>} */
const LENGTHS = {
  lag: { ms: [0, 200, 1000, 2000, 4000], zero: "none", sign: "" },
  skew: { ms: [-3600000, -5000, 0, 5000, 3600000], zero: "right", sign: "+" },
};

/**
 * `risky` are the values that break a promise on purpose.
 * @type {Record<string, { role: string, values: string[], risky: string[] }>}
 */
const SETTINGS = {
  "expire-strategy": {
    role: "primary", values: ["timer", "sampled", "lazy"], risky: ["sampled", "lazy"],
  },
  "sync-replicas": { role: "primary", values: ["0", "1", "2"], risky: [] },
  "replica-expiry": {
    role: "replica",
    values: ["primary-clock", "local-clock", "relative-ttl", "naive"],
    risky: ["local-clock", "relative-ttl", "naive"],
  },
  "replica-reads": { role: "replica", values: ["bounded", "fresh"], risky: [] },
  "replica-writes": { role: "replica", values: ["refuse", "forward"], risky: [] },
};

/** @type {Record<string, "partitioned" | "cut" | "paused">} */
const TOGGLES = { partition: "partitioned", cut: "cut", pause: "paused" };

const FOR_SENTINELS = ["pause", "restart", "stop", "kill"];
const FOR_ETCD = [...FOR_SENTINELS, "partition", "cut"];
const NEED_A_PROCESS = ["pause", "stop", "kill", "failover"];

/** @type {(row: HTMLElement, name: string) => HTMLSelectElement} */
const listOf = (row, name) => findSelect(`select[name="${name}"]`, row);

/** @type {(name: string, verb: string) => string[]} */
const undoing = (name, verb) => (verb === "pause" ? ["resume", name] : ["heal", name, verb]);

/** @param {Process} process */
function createRow({ name }) {
  const row = fromTemplate("node-row");
  row.id = name;
  setAttributes(row, { "aria-label": name });
  for (const label of row.querySelectorAll("label")) {
    const select = findSelect("select", label);
    setAttributes(select, { "aria-label": `${find("span", label).textContent} of ${name}` });
    onChoice(select, (value) => (select.name in LENGTHS
      ? order(select.name, name, `${value}ms`)
      : configure(name, select.name, value)));
  }
  for (const button of row.querySelectorAll("button")) {
    setAttributes(button, { "aria-label": `${button.textContent} ${name}` });
    onPress(button, () => (isOn(button, "aria-pressed")
      ? order(...undoing(name, button.name))
      : order(button.name, name)));
  }
  return row;
}

/** @type {(select: HTMLSelectElement, isShown: boolean, isFaulty: boolean) => void} */
function markList(select, isShown, isFaulty) {
  setShown(select.closest("label") || select, isShown);
  select.classList.toggle("faulty", isFaulty);
}

/** @type {(row: HTMLElement, state: State, process: Process) => void} */
function showLists(row, state, { name, role, faults }) {
  for (const [fault, { ms, zero, sign }] of Object.entries(LENGTHS)) {
    const current = fault === "lag" ? faults.lag_ms : faults.skew_ms;
    showChoice(listOf(row, fault), ms.map(String), String(current), (value) =>
      (value === "0" ? zero : (Number(value) > 0 ? sign : "") + duration(Number(value))));
    markList(listOf(row, fault), nodeNamed(state, name) !== undefined, current !== 0);
  }
  for (const [setting, { role: owner, values, risky }] of Object.entries(SETTINGS)) {
    const current = gaugeOf(state, name).settings[setting] || "";
    if (current) showChoice(listOf(row, setting), values, current);
    markList(listOf(row, setting), current !== "" && role === owner, risky.includes(current));
  }
}

/** @type {(row: HTMLElement, status: Status, process: Process) => void} */
function showButtons(row, status, process) {
  for (const button of row.querySelectorAll("button")) {
    const verb = button.name;
    setShown(button, status.etcd.includes(process)
      ? FOR_ETCD.includes(verb)
      : !status.sentinels.includes(process) || FOR_SENTINELS.includes(verb));
    setAttributes(button, {
      "aria-disabled": (process.state === "down" && NEED_A_PROCESS.includes(verb)) ||
        (verb === "failover" && process.role === "primary"),
    });
    if (verb in TOGGLES) setAttributes(button, { "aria-pressed": process.faults[TOGGLES[verb]] });
  }
}

/** @type {(state: State, process: Process) => string} */
function describe(state, { name, port, crash }) {
  const node = nodeNamed(state, name);
  const { fresh_reads: fresh, forwarded_commands: forwarded } = gaugeOf(state, name).info;
  if (!node) return dotted(`port ${port}`, crash);
  return dotted(
    `port ${port}`,
    node.shard && `shard ${node.shard}`,
    node.keys !== null && node.state !== "down" && counted(node.keys, "key"),
    Number(fresh) > 0 && counted(Number(fresh), "fresh read"),
    Number(forwarded) > 0 && counted(Number(forwarded), "forwarded command"),
    crash,
  );
}

/** @param {State} state */
export function showNodes(state) {
  showList(find("#nodes"), processesOf(state.status), {
    key: ({ name }) => name,
    create: createRow,
    update(row, process) {
      fill(row, {
        name: process.name,
        role: process.role === "down" ? "" : process.role,
        state: process.state === "running" ? "" : process.state,
        facts: describe(state, process),
      });
      setAttributes(row, { "data-role": process.role });
      showLists(row, state, process);
      showButtons(row, state.status, process);
    },
  });
}
