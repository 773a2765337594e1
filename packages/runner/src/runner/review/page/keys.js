// The keyboard: which key stands for which of the actions in main.js.

const KEYS = [ // what they do, and each key's action
  ["Accept, and go on", { Enter: "accept" }],
  ["Next or previous event", { "↓": "next", "↑": "previous" }],
  ["Delete, and go on", { X: "remove", Delete: "remove" }],
  ["Play or pause", { Space: "play" }],
  ["Give a label", { "1 to 9, 0": null }],
  ["Play the event again", { R: "repeat" }],
  ["Give a label by name", { L: "label" }],
  ["Step 0.1 s", { "←": "back", "→": "forward" }],
  ["Start or end the event here", { I: "startHere", O: "endHere" }],
  ["Step 1 s", { "Shift ←": "farBack", "Shift →": "farForward" }],
  ["Start a new event", { N: "mark" }],
  ["Go to its start or end", { "[": "toStart", "]": "toEnd" }],
  ["Split here; join with the next", { S: "split", J: "join" }],
  ["Slower or faster", { ",": "slower", ".": "faster" }],
  ["Undo or redo", { Z: "undo", "Shift Z": "redo" }],
  ["Zoom out or in", { "-": "zoomOut", "+": "zoomIn" }],
  ["Save the CSV", { "Ctrl S": "save" }],
  ["Sound", { M: "mute" }],
];
const ACTION_OF = Object.assign(
  { Backspace: "remove", Escape: "cancel", "?": "help", "=": "zoomIn", "Ctrl Z": "undo", "Ctrl Shift Z": "redo", "Ctrl Y": "redo" },
  ...KEYS.map(([, keys]) => keys),
);
const KEY_NAMES = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };
// A key that is held down may move through the video, but must not accept or delete what nobody saw.
const REPEATABLE = new Set(["next", "previous", "back", "forward", "farBack", "farForward", "undo", "redo"]);

function press(key) {
  if (byId("help").open && key.key === "?") return byId("help").close();
  const control = key.target.closest?.("select") || (key.target.closest?.("button") && ["Enter", " "].includes(key.key));
  if (control || document.querySelector("dialog[open]")) return;
  const base = KEY_NAMES[key.key] ?? (key.key.length === 1 ? key.key.toUpperCase() : key.key);
  // Some keyboards need Shift or AltGr for a digit or a bracket.
  const command = (key.ctrlKey && !key.altKey) || key.metaKey;
  if (key.altKey && /^[A-Z←→]$/.test(base)) return;
  const name = `${command ? "Ctrl " : ""}${key.shiftKey && /^[Z←→]$/.test(base) ? "Shift " : ""}${base}`;
  if (!(name in ACTION_OF) && !/^\d$/.test(name)) return;
  key.preventDefault();
  if (key.repeat && !REPEATABLE.has(ACTION_OF[name])) return;
  if (/^\d$/.test(name)) giveLabel(events.labels[(Number(name) + 9) % 10]);
  else actions[ACTION_OF[name]]?.(key);
}
