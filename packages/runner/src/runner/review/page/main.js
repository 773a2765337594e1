// Joins the parts: what is chosen, what each key and button does, and what the page shows of it.

const data = JSON.parse(byId("data").textContent);
const events = new Events(data);
const memory = new Memory(data);
const player = new Player(data.videos, showTime);
const queue = new Queue(events, watch);
const timeline = new Timeline(events, {
  choose: (event) => { chosenId = event.id; render(); },
  seek: (time) => player.seek(time),
  preview: (time) => player.stopAt(time),
  trim: (event, start, end) => changed(events.trim(event, start, end)),
});

let chosenId = null;
let unsaved = false;
let markedFrom = null; // where the event that is being added starts

const chosen = () => events.get(chosenId);
const marked = () => markedFrom === null ? null : [markedFrom, player.time].sort((a, b) => a - b);

// What the page shows

function render() {
  const event = chosen();
  const checked = events.all.filter(isChecked).length;
  Object.assign(byId("progress"), { max: events.all.length || 1, value: checked });
  byId("reviewed").textContent = `${checked.toLocaleString("en")} of ${events.all.length.toLocaleString("en")} reviewed`;
  byId("undo").disabled = !events.done.length;
  byId("save").classList.toggle("due", unsaved);
  byId("videos").value = player.index;
  byId("current").replaceChildren(...(event ? [
    element("i.dot", { colour: colourOf(event.label, events.labels) }),
    element("b.cut", {}, nameOf(event)),
    element("span.dim", {}, `${clockTime(event.start)} – ${clockTime(event.end)}`),
    verdict(event),
  ] : []));
  showLabels(event);
  queue.show(event);
  timeline.show(player.index, event);
  showTime();
}

function showLabels(event) {
  const counts = new Map(events.labels.map((label) => [label, 0]));
  for (const one of events.all) if (!isDeleted(one)) counts.set(one.label, (counts.get(one.label) ?? 0) + 1);
  byId("labels").replaceChildren(
    ...events.labels.map((label, index) => labelButton(
      label,
      label === event?.label,
      element("span.dim", { title: "Events" }, `(${counts.get(label)})`),
      index < 10 ? element("kbd", {}, (index + 1) % 10) : "",
    )),
    element("button", { onclick: askLabel }, "Other label", element("kbd", {}, "L")),
  );
  const filter = byId("filter");
  const shown = filter.value;
  filter.replaceChildren(new Option("All labels", ""), ...[...counts.keys()].map((label) => new Option(label, label)));
  filter.value = counts.has(shown) ? shown : "";
}

function labelButton(label, isChosen, ...more) {
  const onclick = () => { byId("naming").close(); giveLabel(label); };
  const properties = { type: "button", colour: colourOf(label, events.labels), onclick };
  return element(isChosen ? "button.chosen" : "button", properties, element("i.dot"), element("span.cut", {}, label), ...more);
}

function showTime() {
  if (timeline.shown !== events.inVideo[player.index]) return; // another video is being opened
  const { time } = player;
  byId("clock").textContent = `${clockTime(time)} / ${clockTime(player.duration)}`;
  timeline.follow(time, marked());
  const now = timeline.shown.filter((event) => event.start <= time && time < event.end && !isDeleted(event));
  byId("showing").replaceChildren(
    ...now.map((event) => element("span.cut", { colour: colourOf(event.label, events.labels) }, event.label)),
  );
}

function banner(message, ...buttons) {
  return byId("banners").appendChild(element("div.bar", { role: "alert" }, message, ...buttons));
}

// Choosing and changing

/** Choose an event, and play it. */
function watch(event) {
  if (!event) return;
  stopMarking();
  chosenId = event.id;
  player.repeat(event);
  render();
  timeline.frame(event.start, event.end);
}

function remember() {
  const worked = memory.works;
  memory.write(events, { unsaved, chosenId });
  if (worked && !memory.works) warnOfStorage();
}

function warnOfStorage() {
  banner("This browser can't keep your corrections, so save them before you close the page.");
}

/** After any change: `id` is the event that it was made to. With `moveOn`, the next open event is played. */
function changed(id, message = "", moveOn = false) {
  chosenId = id;
  unsaved = true;
  if (player.loop) player.loop = chosen();
  render();
  if (moveOn) watch(queue.nextOpen());
  toast(events.all.every(isChecked) && moveOn ? "Every event is reviewed. Save the CSV to keep your work." : message);
  remember();
}

/** Make an action that needs a chosen event in the open video. */
function onEvent(action) {
  return () => (chosen()?.video === player.index ? action(chosen(), player.time) : toast("Choose an event first"));
}

function trim(event, start, end) {
  if (end - start < SHORTEST) return toast("An event must start before it ends");
  changed(events.trim(event, start, end), `Now ${clockTime(start)} – ${clockTime(end)}`);
}

function giveLabel(label) {
  if (label === undefined) return;
  const span = marked();
  if (span && span[1] - span[0] < SHORTEST) return toast("Go to the new event's end first. Esc cancels.", true);
  if (!span && chosen()?.video !== player.index) return toast("Choose an event first");
  if (!span) return changed(events.relabel(chosen(), label), `Labelled ${label}`);
  stopMarking();
  changed(events.add(player.index, ...span, label), `Added ${label}`);
}

/** The labels that hold what was typed, best first, and last that text itself as a new label. */
function matchingLabels() {
  const loosely = (text) => text.normalize("NFC").toLowerCase().replace(/[_\s]+/g, " ").trim();
  const typed = byId("name").value.normalize("NFC").trim();
  const rank = (label) => (loosely(label) === loosely(typed) ? -1 : loosely(label).indexOf(loosely(typed)));
  const found = events.labels.filter((label) => loosely(label).includes(loosely(typed))).sort((a, b) => rank(a) - rank(b));
  const reserved = !typed || loosely(typed) === data.unknown || found.some((label) => rank(label) < 0);
  return reserved ? found : [...found.slice(0, 20), typed];
}

function showMatches() {
  byId("matches").replaceChildren(...matchingLabels().map((label, index) => labelButton(
    label, !index, events.labels.includes(label) ? "" : element("span.dim", {}, "new"), index ? "" : element("kbd", {}, "Enter"),
  )));
}

function askLabel() {
  player.stopAt(player.time);
  byId("name").value = "";
  showMatches();
  byId("naming").showModal();
}

function stopMarking() {
  if (markedFrom === null) return;
  markedFrom = null;
  toast("");
  showTime();
}

function replay(id, message) {
  if (id === null) return;
  if (events.get(id)) watch(events.get(id));
  changed(id, message);
}

const actions = {
  accept: onEvent((event) => {
    changed(events.accept(event), events.isNamed(event) ? `Accepted ${event.label}` : "Marked as no action", true);
  }),
  remove: onEvent((event) => changed(events.remove(event), `Deleted ${event.label}`, event.status !== "added")),
  label: askLabel,
  startHere: onEvent((event, time) => trim(event, time, event.end)),
  endHere: onEvent((event, time) => trim(event, event.start, time)),
  split: onEvent((event, time) => {
    if (Math.min(time - event.start, event.end - time) < SHORTEST) return toast("Go to a time within the event first");
    changed(events.split(event, time), "Split in two");
  }),
  join: onEvent((event) => {
    const next = timeline.shown.slice(timeline.shown.indexOf(event) + 1).find((one) => !isDeleted(one));
    if (!next || isDeleted(event)) return toast("There is nothing to join");
    changed(events.join(event, next), `Joined with the ${next.label} after it`);
  }),
  mark() {
    if (markedFrom !== null) return askLabel();
    markedFrom = player.time;
    player.seek(markedFrom);
    toast("A new event starts here. Go to its end, and press its label's key. Esc cancels.", true);
  },
  cancel: stopMarking,
  undo: () => replay(events.undo(), "Undone"),
  redo: () => replay(events.redo(), "Redone"),
  save() {
    download(data.saveAs, csvText(events.all, memory.paths));
    unsaved = false;
    render();
    remember();
    toast(`Saved ${data.saveAs}`);
  },
  startAgain() {
    if (!confirm("Drop all the corrections that were made in this page?")) return;
    events.restore([]);
    unsaved = false;
    queue.show(null);
    watch(queue.step(1));
    remember();
  },
  next: () => watch(queue.step(1)),
  previous: () => watch(queue.step(-1)),
  play: () => player.toggle(),
  repeat: () => watch(chosen()),
  back: () => player.stopAt(player.time - 0.1),
  forward: () => player.stopAt(player.time + 0.1),
  farBack: () => player.stopAt(player.time - 1),
  farForward: () => player.stopAt(player.time + 1),
  toStart: onEvent((event) => player.stopAt(event.start)),
  toEnd: onEvent((event) => player.stopAt(event.end)),
  slower: () => player.changeSpeed(-1),
  faster: (cause) => player.changeSpeed(1, cause.type === "click"),
  zoomOut: () => timeline.zoom(2, player.time),
  zoomIn: () => timeline.zoom(0.5, player.time),
  mute: () => player.toggleSound(),
  help: () => byId("help").showModal(),
};

// Starting

function offerOrphan([key, record]) {
  const old = record.changes.map(([, event]) => event).filter((event) => event && isChecked(event)).sort(byTime);
  const done = () => { memory.forget(key); shown.remove(); };
  const save = () => { download("earlier-corrections.csv", csvText(old, record.paths)); done(); };
  const shown = banner(
    `The page that was here before has ${counted(old.length, "correction")} that you never saved.`,
    element("button", { onclick: save }, "Save as CSV"),
    element("button", { onclick: done }, "Discard"),
  );
}

function recall() {
  const record = memory.read();
  events.restore(record?.changes ?? []);
  unsaved = record?.unsaved ?? false;
  return record?.chosenId;
}

document.title = `Review ${data.title}`;
byId("title").textContent = data.title;
byId("notes").append(...data.notes.map((note) => element("li", {}, note)));
byId("videos").append(...data.videos.map((video, index) => new Option(video.name, index)));
for (const [meaning, keys] of KEYS) {
  byId("keys").append(element("dt", {}, ...Object.keys(keys).map((key) => element("kbd", {}, key))), element("dd", {}, meaning));
}
if (!data.events.some(([, , , , probability]) => probability !== null)) byId("order").value = "time";

addEventListener("keydown", press);
addEventListener("click", (click) => {
  actions[click.target.closest?.("[data-do]")?.dataset.do]?.(click);
  if (click.detail) click.target.closest?.("button")?.blur(); // so that Enter and Space stay the page's keys
});
addEventListener("change", (change) => change.target.matches("select") && change.target.blur());
addEventListener("storage", (change) => { // the same page in another tab
  if (change.key === memory.key) { recall(); render(); }
});
addEventListener("beforeunload", (leaving) => unsaved && !memory.works && leaving.preventDefault());
byId("order").onchange = byId("filter").onchange = () => {
  queue.show(null);
  watch(queue.nextOpen() ?? queue.step(1));
  render();
};
byId("videos").onchange = () => {
  stopMarking();
  chosenId = null;
  player.open(Number(byId("videos").value));
  player.stopAt(0);
  render();
  timeline.frame(0, 20);
};
byId("name").oninput = showMatches;
byId("naming").onsubmit = () => giveLabel(matchingLabels()[0]);
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = () => document.activeElement.blur();
byId("help").onclick = () => getSelection().isCollapsed && byId("help").close();

const lastChosen = recall();
queue.show(null);
const opening = events.get(lastChosen) ?? queue.nextOpen() ?? queue.step(1);
player.open(opening?.video ?? 0);
render();
timeline.frame(0, 20);
watch(opening);
if (!memory.works) warnOfStorage();
memory.orphans().forEach(offerOrphan);
