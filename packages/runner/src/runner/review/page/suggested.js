// The app's panel of suggestions: where the model is most in doubt, or what a search has found.

import { groupBy, isGuess, openItem } from "page/items.js";
import { byId } from "page/looks.js";
import { Queue } from "page/queue.js";

const HINT = "Teach, and the events that the model is least sure of appear here, with those that it may have missed. "
  + "Or choose one mark, and press “More like this”.";

export class Suggested {
  #advised = []; // by the model
  #found = null; // by a search: { title, items }
  #dismissed = new Set();

  constructor(editor) {
    const { panels } = editor.view;
    this.editor = editor;
    panels.queues.suggested = new Queue(byId("suggested"), editor.videos, () => this.#listed(), (item) => editor.watch(item));
    panels.fillers.suggested = () => {
      const title = this.#found?.title ?? "Where the model is most in doubt";
      Object.assign(byId("suggested-title"), { textContent: title, title });
      byId("suggestions").hidden = !this.#found;
      byId("no-suggestions").textContent = this.#listed().length ? "" : this.#found ? "Nothing is left in this list." : HINT;
    };
    // That a stretch doesn't fit a sentence says nothing about the labels, so it is no edit.
    editor.view.dismiss = (item) => {
      this.#dismissed.add(item.id);
      editor.choose(null);
      editor.watch(panels.queue.nextOpen());
    };
  }

  /** Each of `rows` is { video, start, end, label, subject, reason }. */
  advise(rows) {
    this.#advised = rows.map((row) => openItem({ ...row, status: row.isGuess ? "unreviewed" : "suggested" }));
    if (!this.#found) this.editor.view.panels.queues.suggested.rewind();
  }

  /** Show what a search found, or with no `rows` the model's suggestions again. */
  show(title, rows) {
    this.#found = rows ? { title, items: rows.map((row) => openItem({ ...row, status: "suggested" })) } : null;
    this.editor.view.panels.open("suggested");
    this.editor.view.panels.relist();
  }

  /** Those that the person hasn't dealt with. */
  #listed() {
    const { work } = this.editor;
    const all = this.#found?.items ?? this.#advised;
    const open = new Set([...groupBy(all, (item) => item.video)].flatMap(([video, items]) => (
      work.leftIn(video, work.ownIn(video), items).map((item) => item.id)
    )));
    return all.filter((item) => open.has(item.id) && (isGuess(item) || !this.#dismissed.has(item.id)));
  }
}
