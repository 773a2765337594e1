// The side panels: the events to go through, and what is left by video and by label.

import { isOpen, isWatched } from "page/items.js";
import { byId, clockTime, counted, dot, element, fillMenu, number, percent, refill } from "page/looks.js";
import { Queue } from "page/queue.js";

export class Panels {
  /** For each panel's name: a function that fills it, and the Queue that the arrow keys go through there. */
  constructor(editor) {
    const { work } = editor;
    const events = new Queue(byId("queue"), editor.videos, () => listedEvents(editor), (item) => editor.watch(item));
    Object.assign(this, { editor, queues: { events }, shown: "events" });
    this.fillers = {
      events: (counts) => {
        fillMenu(byId("filter"), [["All labels", ""], ...[...counts.keys()].map((label) => [label, label])]);
        byId("no-events").hidden = work.data.videos.some((_, video) => work.inVideo(video).items.length);
      },
      videos: () => refill(byId("video-list"), editor.videos.map((_, video) => videoRow(editor, video))),
      labels: (counts) => refill(byId("label-list"), [...counts].map((entry) => this.#labelRow(entry, [...counts.keys()]))),
    };
    for (const tab of this.#tabs) tab.onclick = () => this.open(tab.dataset.panel);
    for (const id of ["order", "filter", "only-open", "only-video"]) byId(id).onchange = () => this.relist();
  }

  get #tabs() {
    return [...byId("tabs").children];
  }

  get queue() {
    return this.queues[this.shown] ?? this.queues.events;
  }

  open(name) {
    this.shown = name;
    this.editor.view.render();
  }

  next() {
    const names = this.#tabs.map((tab) => tab.dataset.panel);
    this.open(names[(names.indexOf(this.shown) + 1) % names.length]);
  }

  /** Start the list again from its top. */
  relist() {
    this.queue.rewind();
    this.editor.choose(null);
    this.editor.watch(this.queue.nextOpen() ?? this.queue.step(1));
  }

  render(counts) {
    for (const tab of this.#tabs) {
      tab.ariaSelected = String(tab.dataset.panel === this.shown);
      byId(`${tab.dataset.panel}-panel`).hidden = tab.dataset.panel !== this.shown;
    }
    this.fillers[this.shown](counts);
    this.queue.show(this.editor.chosen, [...counts.keys()]);
  }

  #labelRow([label, { marks, guesses }], labels) {
    const onclick = () => {
      this.open("events");
      byId("filter").value = label;
      this.relist();
    };
    return element(
      "button.entry", { onclick },
      element("span.bar", {}, dot(label, labels), element("b.cut", {}, label)),
      this.scoreOf?.(label, marks) ?? element("span"),
      element("span.dim.cut", {}, `${number(marks)} checked · ${number(guesses)} left to check`),
    );
  }
}

/** The events that the menus ask for. The chosen one stays listed, though it may be checked or have a new label. */
function listedEvents({ work, player, chosen }) {
  const [label, onlyOpen] = [byId("filter").value, byId("only-open").checked];
  const items = byId("only-video").checked ? work.inVideo(player.index).items : work.items;
  const isWanted = (item) => (!label || item.label === label) && (!onlyOpen || isOpen(item));
  const listed = items.filter((item) => !isWatched(item) && (isWanted(item) || item === chosen));
  if (byId("order").value !== "doubt") return listed;
  const certainty = Float64Array.from(listed, (item) => item.probability ?? (isOpen(item) ? -1 : 2));
  return Array.from(listed.keys()).sort((a, b) => certainty[a] - certainty[b]).map((index) => listed[index]);
}

function videoRow(editor, video) {
  const { name, path, duration, problem, state } = editor.videos[video];
  const { open, checked, watched } = editor.work.inVideo(video);
  const facts = duration ? [clockTime(duration, 0), `${percent(Math.min(watched / duration, 1))} watched`, `${number(checked)} checked`] : [];
  return element(
    video === editor.player.index ? "button.entry.current" : "button.entry",
    { title: path, onclick: () => editor.openVideo(video) },
    element("b.cut", {}, name),
    element(state ? "span.verdict.doubtful" : "span.verdict.open", {}, state || (open ? `${counted(open, "guess", "guesses")} left` : "")),
    element("span.dim.cut", { title: problem }, facts.join(" · ") || problem),
  );
}
