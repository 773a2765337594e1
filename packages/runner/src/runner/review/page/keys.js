// The keyboard: which key stands for which action.

import { byId, element } from "page/looks.js";

const KEYS = [ // what they do, and each key's action
  ["Accept, and go on", { Enter: "accept" }],
  ["Next or previous event", { "↓": "next", "↑": "previous" }],
  ["Delete, and go on", { X: "remove", Delete: "remove" }],
  ["Next or previous video", { PageDown: "nextVideo", PageUp: "previousVideo" }],
  ["Give a label", { "1 to 9, 0": null }],
  ["Play or pause; play the event again", { Space: "play", R: "repeat" }],
  ["Give a label, or a subject, by name", { L: "label", U: "subject" }],
  ["Step one frame", { "←": "back", "→": "forward" }],
  ["Start or end a new event", { N: "mark" }],
  ["Step 1 s", { "Shift ←": "farBack", "Shift →": "farForward" }],
  ["Add a point event", { P: "point" }],
  ["Go to the event's start or end", { "[": "toStart", "]": "toEnd" }],
  ["Mark a stretch, or all, as watched", { W: "watched", "Shift W": "allWatched" }],
  ["Choose what is at the playhead", { C: "chooseHere" }],
  ["Start or end the event here", { I: "startHere", O: "endHere" }],
  ["Slower or faster", { ",": "slower", ".": "faster" }],
  ["Split here; join with a neighbour", { S: "split", J: "join" }],
  ["Zoom out or in", { "-": "zoomOut", "+": "zoomIn" }],
  ["Undo or redo", { Z: "undo", "Shift Z": "redo" }],
  ["Sound; the next side panel", { M: "mute", V: "nextPanel" }],
  ["Cancel, or choose nothing", { Escape: "cancel" }],
  ["Save the CSV", { "Ctrl S": "save" }],
  ["Teach; find more like this", { T: "teach", F: "similar" }],
  ["Search in words; export", { "/": "search", E: "export" }],
];
const ACTION_OF = Object.assign(
  { Backspace: "remove", "?": "help", "=": "zoomIn", "Ctrl Z": "undo", "Ctrl Shift Z": "redo", "Ctrl Y": "redo" },
  ...KEYS.map(([, keys]) => keys),
);
const KEY_NAMES = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };
// A key that is held down may move through the video, but must not accept or delete what nobody saw.
const REPEATABLE = new Set(["next", "previous", "back", "forward", "farBack", "farForward", "undo", "redo"]);

/** Whether a key belongs to the control that has the focus: letters in a menu filter it, and Enter presses a button. */
function isForControl(key) {
  const isOn = (selector) => key.target.closest?.(selector);
  if (key.key === "Escape" && isOn("select, input, button")) key.target.blur();
  return isOn("select, input") || (isOn("button, a") && ["Enter", " "].includes(key.key)) || document.querySelector("dialog[open]");
}

function nameOfKey(key) {
  const base = KEY_NAMES[key.key] ?? (key.key.length === 1 ? key.key.toUpperCase() : key.key);
  // Some keyboards need Shift or AltGr for a digit or a bracket.
  const command = (key.ctrlKey && !key.altKey) || key.metaKey;
  if (key.altKey && /^[A-Z←→]$/.test(base)) return "";
  return `${command ? "Ctrl " : ""}${key.shiftKey && /^[WZ←→]$/.test(base) ? "Shift " : ""}${base}`;
}

/** Listen for the keys of those `actions` that the page has, and list them in its help. */
export function listenToKeys(actions, perform) {
  for (const [meaning, keys] of KEYS.filter(([, some]) => Object.values(some).every((name) => !name || name in actions))) {
    const shown = Object.keys(keys).map((key) => element("kbd", {}, key));
    byId("keys").append(element("dt", {}, ...shown), element("dd", {}, meaning));
  }
  addEventListener("keydown", (key) => {
    const name = nameOfKey(key);
    const action = /^\d$/.test(name) ? "labelByNumber" : ACTION_OF[name];
    if (!(action in actions) || isForControl(key)) return;
    key.preventDefault();
    if (!key.repeat || REPEATABLE.has(action)) perform(() => actions[action](name));
  });
}
