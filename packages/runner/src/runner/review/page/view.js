// What the page shows of the work, and how the mouse reaches the actions.

import { editingActions, viewingActions } from "page/actions.js";
import { Editor } from "page/editor.js";
import { isEvent, isPoint, nameOf } from "page/items.js";
import { listenToKeys } from "page/keys.js";
import { byId, clockTime, colourOf, dot, element, fillMenu, number, refill, timesOf, toast, verdict } from "page/looks.js";
import { Panels } from "page/panels.js";
import { Timeline } from "page/timeline.js";

const POINT_SHOWN = 0.3; // seconds for which a point event's label is on the video
const ONCE = new Set(["accept", "remove"]); // these move on, so a double click would decide an event that nobody saw

class View {
  constructor(editor) {
    const { player } = editor;
    Object.assign(this, { editor, panels: new Panels(editor), labels: [], otherLabel: byId("other-label") });
    this.timeline = new Timeline({
      seek: (time) => player.stopAt(time),
      choose(item) {
        editor.stopMarking();
        editor.choose(item);
      },
      trim: (item, start, end) => editor.perform(() => editor.actions.trim(item, start, end)),
      draw(start, end, subject) {
        editor.stopMarking();
        editor.perform(() => editor.actions.add(start, end, subject));
      },
      click: (item, subject) => this.#clicked(item, subject),
      subject(subject) {
        editor.subject = subject ?? editor.subject;
        editor.choose(null);
      },
    });
    fillMenu(byId("videos"), editor.videos.map((video, index) => [video.name, index]));
    byId("videos").onchange = () => editor.openVideo(Number(byId("videos").value));
  }

  get queue() {
    return this.panels.queue;
  }

  render() {
    const { work, player, chosen, videos, marking } = this.editor;
    const { counts } = work;
    this.labels = [...counts.keys()];
    const sum = (key) => videos.reduce((count, _, video) => count + work.inVideo(video)[key], 0);
    const [checked, all] = [sum("checked"), sum("checked") + sum("open")];
    Object.assign(byId("progress"), { max: all || 1, value: checked });
    byId("reviewed").textContent = `${number(checked)} of ${number(all)} checked`;
    byId("undo").disabled = !work.done.length;
    byId("redo").disabled = !work.undone.length;
    byId("cancel").hidden = !marking;
    byId("subject").textContent = this.editor.subject || "Subject";
    byId("videos").value = player.index;
    refill(byId("current"), chosen ? [
      dot(chosen.label, this.labels),
      element("b.cut", {}, chosen.query ?? nameOf(chosen)),
      element("span.dim", {}, timesOf(chosen)),
      verdict(chosen),
    ] : [element("span.dim", {}, marking ? "Go to the end of the new stretch" : "No event is chosen")]);
    refill(byId("labels"), [...this.labels.map((label, index) => this.#labelButton(label, index)), this.otherLabel]);
    this.panels.render(counts);
    this.#showTimeline();
    this.onRender?.();
  }

  showTime() {
    const { player, work, marked } = this.editor;
    if (this.video !== player.index) return; // another video is being opened
    const { time, frames } = player;
    byId("clock").textContent = clockTime(time, 3);
    byId("frame").textContent = frames ? `frame ${frames.at(time)}` : "";
    this.timeline.follow(time, marked);
    const isNow = (item) => item.start <= time && time < item.end + (isPoint(item) ? POINT_SHOWN : 0) && isEvent(item);
    refill(byId("showing"), work.inVideo(player.index).items.filter(isNow).map(({ label, subject }) => (
      element("span.cut", { colour: colourOf(label, this.labels) }, subject ? `${subject}: ${label}` : label)
    )));
  }

  #labelButton(label, index) {
    const { editor } = this;
    return element(
      label === editor.chosen?.label ? "button.chosen" : "button",
      { title: label, colour: colourOf(label, this.labels), onclick: () => editor.perform(() => editor.actions.giveLabel(label)) },
      element("i.dot"),
      element("span.cut", {}, label),
      index < 10 ? element("kbd", {}, (index + 1) % 10) : "",
    );
  }

  #showTimeline() {
    const { work, player, chosen, subject, videos } = this.editor;
    const { unreadable, sample = [] } = videos[player.index];
    const { items } = work.inVideo(player.index);
    this.video = player.index;
    this.timeline.show({
      items: chosen?.status === "suggested" ? [...items, chosen] : items,
      subjects: [...new Set([...work.subjectsIn(player.index), subject])].filter(Boolean).sort(),
      notices: [
        ...unreadable.map(([start, end, cause]) => ({ start, end: end ?? player.duration, kind: "unreadable", text: `can't be read: ${cause}` })),
        ...sample.map(([start, end]) => ({ start, end, kind: "sample", text: "blind sample" })),
      ],
      duration: player.duration,
      labels: this.labels,
      chosen,
      subject,
    });
    this.showTime();
  }

  /** A click moves the playhead and leaves the choice alone, so that "End here" can reach into a neighbour. */
  #clicked(item, subject) {
    const { editor } = this;
    if (editor.marking) return;
    if (!editor.chosen) {
      editor.subject = subject ?? editor.subject;
      editor.choose(item ?? null);
    } else if (item && item.id !== editor.chosen.id) {
      toast(`${nameOf(editor.chosen)} is still chosen. Double-click to choose another.`);
    }
  }
}

/** Make the page work. `moreActions(editor)` gives those that only the app or only the offline page has. */
export function start(work, store, moreActions) {
  const editor = new Editor(work, store);
  editor.view = new View(editor);
  editor.actions = { ...editingActions(editor), ...viewingActions(editor), ...moreActions(editor) };
  document.title = byId("title").textContent = work.data.title;
  byId("notes").append(...work.data.notes.map((note) => element("li", {}, note)));
  listenToKeys(editor.actions, (action) => editor.perform(action));
  addEventListener("click", (click) => {
    const name = click.target.closest?.("[data-do]")?.dataset.do;
    if (name && !(ONCE.has(name) && click.detail > 1)) editor.perform(() => editor.actions[name]());
    // After the mouse, Enter and Space are the page's keys again. A menu keeps the focus, so that typing filters it.
    if (click.detail) click.target.closest?.("button, input[type=checkbox]")?.blur();
  });
  addEventListener("keydown", (key) => key.key === "Enter" && key.target.matches("select") && key.target.blur());
  for (const menu of document.querySelectorAll("select")) {
    let isTyping = false;
    menu.addEventListener("keydown", () => { isTyping = true; });
    menu.addEventListener("pointerdown", () => { isTyping = false; });
    menu.addEventListener("change", () => isTyping || menu.blur());
  }
  editor.openVideo(Math.max(work.data.videos.findIndex((video) => video.state !== "can't be read"), 0));
  editor.watch(editor.view.queue.nextOpen());
  if (!editor.chosen) editor.view.timeline.frame(0, 30);
  return editor;
}
