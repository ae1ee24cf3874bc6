// Leads through the lessons: lists a step's tasks, points at the next control, and says when the
// step is achieved.

import { gaugeOf } from "./cluster.js";
import { onPress } from "./controls.js";
import { fill, find, setAttributes, setShown, setText, showList } from "./dom.js";
import { LESSONS, tidyUp } from "./lessons.js";

/** @typedef {import("./lessons.js").Lesson} Lesson */

const panel = find("#tour");
/** @type {State} */
let latest;
/** @type {{ index: number, lesson: Lesson, doneCount: number, isAchieved: boolean } | undefined} */
let step;
/** @type {Element | null} */
let pointedAt = null;
// Each attempt has keys of its own, so that earlier ones cannot colour its verdicts.
let attempt = Math.floor(Math.random() * 900);

/** @param {State} state */
function obstacleIn({ status, findings }) {
  if (!status.is_lapse || status.failover !== "lab" || !findings) {
    return "The tour needs lapse nodes and failover by the lab, as in plain lapse-lab up.";
  }
  if (status.primary === null) return "The tour needs a primary: restart one.";
  return status.nodes.length < 2 ? "The tour needs a replica: press Add replica." : "";
}

/**
 * Where the tab keeps the step over a reload. Another lab starts afresh.
 * @param {State} state
 */
const bookmarkOf = ({ status }) => `tour of ${status.pid}`;

/** @param {number} index */
function begin(index) {
  const { primary, nodes } = latest.status;
  const replica = nodes.find(({ name }) => name !== primary);
  step = undefined;
  if (primary !== null && replica && index < LESSONS.length) {
    const lesson = LESSONS[index]({ state: latest, primary, replica: replica.name, id: ++attempt });
    lesson.tasks = lesson.tasks.filter((task) => !task.isGroundwork || !task.isDone(latest));
    step = { index, lesson, doneCount: 0, isAchieved: false };
    beginTask();
  }
  sessionStorage.setItem(bookmarkOf(latest), step ? String(index) : "");
  showTour(latest);
  find("h2", panel).focus();
}

const nextTask = () => step && step.lesson.tasks.at(step.doneCount);

function beginTask() {
  const task = nextTask();
  if (task && task.begin) task.begin(latest);
}

function advance() {
  for (let task; step && (task = nextTask()) && task.isDone(latest); beginTask()) step.doneCount++;
  if (step && !nextTask() && step.lesson.isAchieved(latest)) step.isAchieved = true;
}

function pointAtControl() {
  const task = nextTask();
  const control = task ? document.querySelector(task.control) : null;
  if (pointedAt && pointedAt !== control) pointedAt.classList.remove("pointed-at");
  if (control) control.classList.add("pointed-at");
  pointedAt = control;
}

/** @param {NonNullable<typeof step>} shown */
function showStep({ index, lesson, doneCount, isAchieved }) {
  const isWaiting = !nextTask();
  fill(panel, {
    title: lesson.title,
    progress: `${index + 1} of ${LESSONS.length}`,
    intro: lesson.intro,
    outcome: isAchieved ? lesson.moral : isWaiting ? lesson.wait : "",
  });
  showList(find("ol", panel), lesson.tasks.map((task, place) => ({ ...task, place })), {
    key: ({ place }) => place,
    create: () => document.createElement("li"),
    update(item, { text, place }) {
      setText(item, text);
      setAttributes(item, { "data-done": place < doneCount, "aria-current": place === doneCount });
    },
  });
  const onward = index === LESSONS.length - 1 ? "Tidy up and end" : "Next step";
  setText(find("#tour-go"), isAchieved ? onward : "Do it for me");
  setAttributes(find("#tour-go"), { "aria-disabled": isWaiting && !isAchieved });
}

/**
 * The lab asks for them only once a page is open, and a step's tasks depend on them.
 * @param {State} state
 */
const hasSettings = (state) => !state.status.is_lapse || state.status.nodes.every((node) =>
  node.state !== "running" || gaugeOf(state, node.name).settings["replica-reads"]);

/** @param {State} state */
export function showTour(state) {
  if (!latest && !hasSettings(state)) return undefined;
  const bookmark = latest ? "" : sessionStorage.getItem(bookmarkOf(state));
  latest = state;
  if (bookmark) return begin(Number(bookmark));
  advance();
  pointAtControl();
  setShown(panel, !state.is_audit);
  setAttributes(panel, { "data-stage": !step ? "idle" : step.isAchieved ? "achieved" : "open" });
  if (step) return showStep(step);
  const obstacle = obstacleIn(state);
  setShown(find("#tour-start"), obstacle === "");
  return fill(panel, {
    title: "Guided tour",
    progress: "",
    outcome: "",
    intro: obstacle || "Cause an expired read, a stale read and a lost write, and cure each.",
  });
}

find("#tour-start").onclick = () => begin(0);
find("#tour-again").onclick = () => step && begin(step.index);
find("#tour-leave").onclick = () => begin(LESSONS.length);
onPress(find("#tour-go"), async () => {
  const task = nextTask();
  if (task) await task.act();
  if (task || !step) return;
  const next = step.index + 1;
  if (next === LESSONS.length) await tidyUp(latest);
  begin(next);
});
