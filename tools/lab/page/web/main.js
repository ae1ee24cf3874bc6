// Hands each state of the lab to the panels, and says so when there is none.

import { find, setShown, setText } from "./dom.js";
import { showEvents } from "./events.js";
import { showFaults } from "./faults.js";
import { showFindings } from "./findings.js";
import { poll } from "./lab.js";
import { showLoad } from "./load.js";
import { showNodes } from "./nodes.js";
import { showNotes } from "./notes.js";
import { showOrders } from "./orders.js";
import { showShards } from "./shards.js";
import { showTimeline } from "./timeline.js";
import { showToolbar } from "./toolbar.js";
import { showTopology } from "./topology.js";
import { showTour } from "./tour.js";
import { showWriter } from "./writer.js";

const PANELS = [
  showToolbar, showOrders, showWriter, showTimeline, showNotes, showNodes, showFaults,
  showTopology, showShards, showFindings, showLoad, showEvents, showTour,
];

const TROUBLES = {
  silent: "The lab does not answer: it may be frozen.",
  gone: "The lab has ended, and its nodes with it.",
};

let labPid = 0;
let shownAt = new Date();

/** @param {string} text */
function showTrouble(text) {
  setText(find("#trouble"), text);
  setShown(find("#trouble"), text !== "");
  document.body.classList.toggle("outdated", text !== "");
}

/** @param {State} state */
function show(state) {
  labPid = labPid || state.status.pid;
  if (labPid !== state.status.pid) return location.reload();
  shownAt = new Date();
  showTrouble("");
  return PANELS.forEach((panel) => panel(state));
}

poll(show, (trouble) =>
  showTrouble(`${TROUBLES[trouble]} This is how things stood at ${shownAt.toLocaleTimeString()}.`));
