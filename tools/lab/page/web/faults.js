// The faults that have no button on a node: those of clients' connections, and of single links.

import { processesOf } from "./cluster.js";
import { offer, onPress } from "./controls.js";
import { fill, find, findInput, findSelect, fromTemplate } from "./dom.js";
import { setAttributes, setShown, showList } from "./dom.js";
import { counted, duration, number } from "./format.js";
import { order } from "./lab.js";

const BY_NAME = "client:";

const clients = findSelect("#clients");
const clientName = findInput("#client-name");
const [linkFrom, linkTo] = [findSelect("#link-from"), findSelect("#link-to")];

/** @typedef {{ whom: string, fault: string, text: string }} Chip */

/** @type {(whom: string, texts: Record<string, string | false>) => Chip[]} */
const chipsOf = (whom, texts) =>
  Object.entries(texts).flatMap(([fault, text]) => (text ? [{ whom, fault, text }] : []));

/** @type {(whom: string, who: string, faults: ClientFaults) => Chip[]} */
const clientChips = (whom, who, faults) => chipsOf(whom, {
  delay: faults.delay_ms > 0 && `${who}: replies ${duration(faults.delay_ms)} late`,
  throttle: faults.bytes_per_second > 0 && `${who}: ${number(faults.bytes_per_second)} bytes/s`,
  stall: faults.stalled && `${who}: stalled`,
  "lose-reply": faults.replies_to_lose > 0 &&
    `${who}: no reply to the next ${counted(faults.replies_to_lose, "write")}`,
  reject: faults.error !== null && `${who}: ${faults.error}`,
});

/**
 * One chip for all, since they are healed together.
 * @param {Process} process
 */
function linkChips({ name, faults: { blocked_to: to, blocked_from: from } }) {
  const blocked = [
    ...(to.length > 0 ? [`from ${name} to ${to.join(", ")}`] : []),
    ...(from.length > 0 ? [`from ${from.join(", ")} to ${name}`] : []),
  ];
  return chipsOf(name, { partition: blocked.length > 0 && `Blocked ${blocked.join(" and ")}` });
}

/** @param {State} state */
export function showFaults({ status }) {
  const names = status.nodes.map(({ name }) => name);
  const ends = [...names, ...status.etcd.map(({ name }) => name)];
  offer(clients, ["all", ...names, BY_NAME], (name) =>
    (name === BY_NAME ? "named…" : `of ${name === "all" ? "all nodes" : name}`));
  offer(linkFrom, ends);
  offer(linkTo, [...ends.slice(1), ends[0]]);
  const chips = [
    ...processesOf(status).flatMap((process) => [
      ...linkChips(process),
      ...clientChips(process.name, `Clients of ${process.name}`, process.faults.clients),
    ]),
    ...status.clients.flatMap((client) =>
      clientChips(BY_NAME + client.name, `Clients named ${client.name}`, client)),
  ];
  showList(find("#chips"), chips, {
    key: ({ whom, fault }) => `${whom} ${fault}`,
    create({ whom, fault }) {
      const chip = fromTemplate("chip");
      onPress(find("button", chip), () => order("heal", whom, fault));
      return chip;
    },
    update(chip, { text }) {
      fill(chip, { text });
      setAttributes(find("button", chip), { "aria-label": `Heal: ${text}` });
    },
  });
}

clients.onchange = () => setShown(find("#client-name-field"), clients.value === BY_NAME);
onPress(find("#break-clients"), () => {
  const [verb, ...operands] = findSelect("#client-fault").value.split(" ");
  const whom = clients.value === BY_NAME ? BY_NAME + clientName.value : clients.value;
  return order(verb, whom, ...operands);
});
onPress(find("#block"), () => {
  const isOneWay = findSelect("#link-ways").value === "one";
  return order("partition", linkFrom.value, linkTo.value, ...(isOneWay ? ["out"] : []));
});
onPress(find("#advance"), () => order("advance", findInput("#advance-by").value.trim()));
