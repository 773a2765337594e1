// The side panels: the events to go through, and what is left by video and by label.

import { byTime, isOpen, isWatched } from "page/items.js";
import { byId, clockTime, counted, dot, element, fillMenu, number, percent, refill } from "page/looks.js";
import { Queue } from "page/queue.js";

const FEW = 5; // marks, after which the advice on the first steps makes way

export class Panels {
  /** For each panel's name: a function that fills it, and the Queue that the arrow keys go through there. */
  constructor(editor) {
    const sorted = doubtfulFirst(editor.work);
    const events = new Queue(byId("queue"), editor.videos, () => listedEvents(editor, sorted), (item) => editor.watch(item));
    Object.assign(this, { editor, queues: { events }, shown: "events" });
    this.fillers = {
      events: (counts) => {
        fillMenu(byId("filter"), [["All labels", ""], ...[...counts.keys()].map((label) => [label, label])]);
        const sum = (key) => [...counts.values()].reduce((all, count) => all + count[key], 0);
        byId("first-steps").hidden = sum("guesses") > 0 || sum("marks") > FEW;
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

const certainty = (item) => item.probability ?? (isOpen(item) ? -1 : 2);
const byDoubt = (a, b) => certainty(a) - certainty(b) || a.video - b.video || byTime(a, b);

/** Gives a function for all items, the least certain first. It sorts anew only those of the videos that changed. */
function doubtfulFirst(work) {
  let [byVideo, sorted] = [[], []];
  return () => {
    const before = byVideo;
    byVideo = work.data.videos.map((_, video) => work.inVideo(video).items);
    const fresh = byVideo.filter((items, video) => items !== before[video]);
    if (fresh.length) sorted = sorted.filter(({ video }) => byVideo[video] === before[video]).concat(...fresh).sort(byDoubt);
    return sorted;
  };
}

/** The events that the menus ask for. The chosen one stays listed, though it may be checked or have a new label. */
function listedEvents({ work, player, chosen }, sortedByDoubt) {
  const [label, onlyOpen, onlyVideo] = [byId("filter").value, byId("only-open").checked, byId("only-video").checked];
  const isWanted = (item) => (!label || item.label === label) && (!onlyOpen || isOpen(item)) && (!onlyVideo || item.video === player.index);
  const items = byId("order").value === "doubt" ? sortedByDoubt() : work.items;
  return items.filter((item) => !isWatched(item) && (isWanted(item) || item === chosen));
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
