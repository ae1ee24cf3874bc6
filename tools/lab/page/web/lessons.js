// The tour's steps. A task is done when the lab's state says so, and a step when the judge does.

import { gaugeOf, hasClientFault, isPending, spansOf } from "./cluster.js";
import { configure, order } from "./lab.js";
import { prepareWrite, sendWrite } from "./writer.js";

/**
 * @typedef {object} Task
 * @property {string} text
 * @property {string} control The selector of what the user should use.
 * @property {(state: State) => boolean} isDone
 * @property {() => Promise<unknown>} act
 * @property {(state: State) => void} [begin]
 * @property {boolean} [isGroundwork] It is left out if it is done from the start.
 *
 * @typedef {object} Lesson
 * @property {string} title
 * @property {string} intro
 * @property {Task[]} tasks
 * @property {string} wait What to look at once the tasks are done.
 * @property {(state: State) => boolean} isAchieved
 * @property {string} moral
 *
 * @typedef {{ state: State, primary: string, replica: string, id: number }} Cast
 */

const LAG_MS = 1000;
const SETTLED_MS = 500;

/** @type {(task: Task) => Task} */
const groundwork = (task) => ({ ...task, isGroundwork: true });

/** @type {(state: State, name: string, holds: (node: DataNode) => boolean) => boolean} */
const nodeIs = (state, name, holds) =>
  state.status.nodes.some((node) => node.name === name && holds(node));

/** @type {(node: string, label: string, name: string, value: string) => Task} */
const choose = (node, label, name, value) => ({
  text: `Set ${node}'s ${label} to ${value}`,
  control: `#${node} [name="${name}"]`,
  isDone: (state) => gaugeOf(state, node).settings[name] === value,
  act: () => configure(node, name, value),
});

/** @type {(node: string, ms: number) => Task} */
const lag = (node, ms) => ({
  text: `Set ${node}'s Lag to ${ms ? `${ms / 1000} s` : "none"}`,
  control: `#${node} [name=lag]`,
  isDone: (state) => nodeIs(state, node, ({ faults }) => faults.lag_ms === ms),
  act: () => order("lag", node, `${ms}ms`),
});

/** @type {(node: string, label: string, isDone: (node: DataNode) => boolean) => Task} */
const press = (node, label, isDone) => ({
  text: `Press ${label} on ${node}`,
  control: `#${node} [name=${label.toLowerCase()}]`,
  isDone: (state) => nodeIs(state, node, isDone) && !state.status.orders.some(isPending),
  act: () => order(label.toLowerCase(), node),
});

/** @type {(mayLag?: string) => Task} */
const heal = (mayLag) => ({
  text: "Press Heal all",
  control: "#heal",
  isDone: ({ status }) => !status.clients.some(hasClientFault) &&
    status.nodes.every(({ name, faults }) =>
      (faults.lag_ms === 0 || name === mayLag) && !faults.partitioned && !faults.cut &&
      faults.blocked_to.length + faults.blocked_from.length === 0 &&
      !hasClientFault(faults.clients)),
  act: () => order("heal"),
});

/** @type {(state: State, mayLag?: string) => Task[]} */
const recover = ({ status }, mayLag) => [
  heal(mayLag),
  ...status.nodes.map(({ name }) => press(name, "Restart", ({ state }) => state === "running")),
].map(groundwork);

/**
 * The replica's lag as the only fault. Heal all would end a lag that is there already.
 * @type {(state: State, replica: string) => Task[]}
 */
const lagAlone = (state, replica) => [
  ...recover(state, replica),
  { ...lag(replica, LAG_MS), isGroundwork: heal(replica).isDone(state) },
];

/** @type {(key: string, value: string, how?: { ttl?: string, mayFail?: boolean }) => Task} */
function write(key, value, { ttl = "", mayFail = false } = {}) {
  const lifetime = ttl && ` for ${ttl}`;
  let before = 0;
  return {
    text: `Press Write, to set ${key} to ${value}${lifetime}`,
    control: "#write",
    begin({ last_write: last }) {
      before = last ? last.number : 0;
      prepareWrite({ key, value, ttl });
    },
    isDone: ({ last_write: last }) => last !== null && last.number > before &&
      last.text.endsWith(`SET "${key}" "${value}"${lifetime}`) &&
      (mayFail ? !isPending(last) : last.state === "done"),
    act() {
      prepareWrite({ key, value, ttl });
      return sendWrite();
    },
  };
}

/** @type {(state: State, node: string | null) => Span[]} */
const sinceWrite = (state, node) => spansOf(state, node).filter((span) =>
  state.last_write !== null && span.to_ms > state.last_write.at_ms + SETTLED_MS / 2);

/** @type {(state: State, node: string, verdict: Span["verdict"]) => boolean} */
const got = (state, node, verdict) =>
  sinceWrite(state, node).some((span) => span.verdict === verdict);

/** @type {(state: State, node: string | null) => Span | undefined} */
const lastRight = (state, node) =>
  sinceWrite(state, node).filter(({ verdict }) => verdict === "right").at(-1);

/** @param {State} state */
const lostWrites = ({ findings }) => (findings ? findings.lost_writes : 0);

/** @type {(cast: Cast) => Lesson} */
const expiredRead = ({ state: start, replica, id }) => ({
  title: "Cause an expired read",
  intro: "Only the primary deletes a key whose TTL has run out, and it then tells its replicas. " +
    "A naive replica, like Redis 3.0, serves the key until it is told.",
  tasks: [
    ...recover(start, replica),
    groundwork(choose(replica, "Reads", "replica-reads", "bounded")),
    choose(replica, "Expiry", "replica-expiry", "naive"),
    lag(replica, LAG_MS),
    write(`session:${id}`, "signed-in", { ttl: "3s" }),
  ],
  wait: `Watch ${replica}'s row as the three seconds run out.`,
  isAchieved: (state) => got(state, replica, "expired read"),
  moral: `The red mark is an expired read: ${replica} served a session that had ended. The ` +
    "purple one before it is a false miss, while the write was still on its way.",
});

/** @type {(cast: Cast) => Lesson} */
const expiryCure = ({ state: start, primary, replica, id }) => ({
  title: "Cure the expired read",
  intro: "By default a lapse replica keeps the primary's time, and hides a key at its deadline " +
    "without being told.",
  tasks: [
    ...lagAlone(start, replica),
    choose(replica, "Expiry", "replica-expiry", "primary-clock"),
    write(`session:${id}`, "signed-in", { ttl: "3s" }),
  ],
  wait: `The lag is still there. Watch ${replica}'s row at the deadline.`,
  isAchieved(state) {
    const [gone, hidden] = [lastRight(state, primary), lastRight(state, replica)];
    return gone !== undefined && gone.kind === "nil" && hidden !== undefined &&
      sinceWrite(state, primary).some(({ kind }) => kind === "value") &&
      hidden.to_ms > gone.from_ms + LAG_MS + SETTLED_MS && !got(state, replica, "expired read");
  },
  moral: `No red this time: ${replica} hid the key on time, though the deletion came late.`,
});

/** @type {(cast: Cast) => Lesson} */
const staleRead = ({ state: start, replica, id }) => ({
  title: "Cause a stale read",
  intro: "The primary answers a write at once, and its replicas get it later. Until then they " +
    "serve the old value.",
  tasks: [
    ...lagAlone(start, replica),
    groundwork(choose(replica, "Reads", "replica-reads", "bounded")),
    write(`price:${id}`, "10"),
    write(`price:${id}`, "12"),
  ],
  wait: `Watch ${replica}'s row.`,
  isAchieved: (state) => got(state, replica, "stale read"),
  moral: `The amber mark is a stale read: ${replica} gave the old price after the primary had ` +
    "acknowledged the new one.",
});

/** @type {(cast: Cast) => Lesson} */
const staleCure = ({ state: start, primary, replica, id }) => ({
  title: "Cure the stale read",
  intro: "With fresh reads, a replica holds each read until it has all that the primary had.",
  tasks: [
    ...lagAlone(start, replica),
    choose(replica, "Reads", "replica-reads", "fresh"),
    write(`price:${id}`, "10"),
    write(`price:${id}`, "12"),
  ],
  wait: `${replica}'s answers now come late. Wait for them.`,
  isAchieved(state) {
    const [truth, answer] = [lastRight(state, primary), lastRight(state, replica)];
    return truth !== undefined && answer !== undefined && answer.text === truth.text &&
      answer.to_ms > truth.from_ms + LAG_MS && !got(state, replica, "stale read") &&
      !got(state, replica, "false miss");
  },
  moral: `No amber: every read on ${replica} waited for the primary. That costs a round trip, ` +
    "and no change to the application.",
});

/** @type {(cast: Cast, mayFail?: boolean) => Task[]} */
const writeAndDie = ({ primary, id }, mayFail = false) => [
  press(primary, "Partition", ({ faults }) => faults.partitioned),
  write(`order:${id}`, "paid", { mayFail }),
  press(primary, "Kill", ({ state }) => state === "down"),
];

/** @type {(cast: Cast) => Lesson} */
const lostWrite = (cast) => ({
  title: "Lose a write",
  intro: "A primary that is cut off from its replicas still says OK. If it then dies, a replica " +
    "takes over without those writes.",
  tasks: [
    ...recover(cast.state),
    groundwork(choose(cast.primary, "Sync replicas", "sync-replicas", "0")),
    ...writeAndDie(cast),
  ],
  wait: "Wait for a replica to take over.",
  isAchieved: (state) => lostWrites(state) > lostWrites(cast.state),
  moral: `${cast.primary} acknowledged the order, and the new primary has never heard of it. ` +
    "The judge lists it under Findings.",
});

/** @type {(cast: Cast) => Lesson} */
const lossCure = (cast) => ({
  title: "Cure the lost write",
  intro: "With sync-replicas 1, the primary says OK only when a replica has the write. Do the " +
    "same again, and expect the write to fail.",
  tasks: [
    ...recover(cast.state),
    choose(cast.primary, "Sync replicas", "sync-replicas", "1"),
    ...writeAndDie(cast, true),
  ],
  wait: "Wait for a replica to take over.",
  isAchieved(state) {
    const death = spansOf(state, cast.primary).at(-1);
    const judged = lastRight(state, state.status.primary);
    return state.last_write !== null && state.last_write.state === "refused" &&
      death !== undefined && death.kind === "down" && judged !== undefined &&
      judged.to_ms > death.from_ms + 2 * SETTLED_MS && lostWrites(state) === lostWrites(cast.state);
  },
  moral: "The client got an error in place of OK, so it knows to try again. The judge found no " +
    "acknowledged write missing. To be safe under any partition, require every replica.",
});

export const LESSONS = [expiredRead, expiryCure, staleRead, staleCure, lostWrite, lossCure];

/**
 * Undoes what the steps have done.
 * @param {State} state
 */
export async function tidyUp(state) {
  const tasks = [...recover(state), ...state.status.nodes
    .filter(({ name }) => gaugeOf(state, name).settings["replica-reads"])
    .flatMap(({ name }) => [
      choose(name, "Reads", "replica-reads", "bounded"),
      choose(name, "Expiry", "replica-expiry", "primary-clock"),
      choose(name, "Sync replicas", "sync-replicas", "0"),
    ])];
  for (const task of tasks) if (!task.isDone(state)) await task.act();
}
