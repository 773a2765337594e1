// One rater's work over the model's guesses. The work is a list of steps, which only ever grows: an undo is a
// step too. So the list is all that has to be stored, and replaying it gives the marks and the undo history.
//
// A step is { kind: "edit" | "undo" | "redo", what: "Accepted walk", changes: [[id, item or null], ...] }.

import { spanOf, total, union } from "page/intervals.js";
import { byTime, guessOf, isEvent, isGuess, isMark, isWatched } from "page/items.js";
import { concurrentLabels, guessesLeft } from "page/overlay.js";

export class Work {
  #own = new Map(); // the person's items, by id
  #videos;

  /** `data` has the videos, the labels, the `marks` to start from, and rows of `guesses` by video. */
  constructor(data) {
    Object.assign(this, { data, stepCount: 0, done: [], undone: [], knownLabels: new Set(data.labels) });
    this.#videos = data.videos.map(() => ({ own: new Map(), guesses: [], shown: null }));
    this.#change(data.marks.map((mark) => [mark.id, mark]));
    this.setGuesses(data.guesses);
    data.steps?.forEach((step) => this.apply(step));
  }

  /** Offer labels that this rater may not have used yet. */
  addLabels(labels) {
    this.data.labels = labels;
    labels.forEach((label) => this.knownLabels.add(label));
  }

  /** Replace the guesses of some videos: { video: rows }. */
  setGuesses(rowsByVideo) {
    for (const [key, rows] of Object.entries(rowsByVideo)) {
      const guesses = rows.map((row) => guessOf(Number(key), row));
      Object.assign(this.#videos[key], { guesses, concurrent: null, shown: null });
      for (const guess of guesses) this.knownLabels.add(guess.label);
    }
  }

  /** Take in a step that has been stored. */
  apply({ kind, what, changes }) {
    const inverse = { what, changes: this.#change(changes) };
    if (kind === "undo") this.done.pop();
    else if (kind === "redo") this.undone.pop();
    else this.undone = [];
    (kind === "undo" ? this.undone : this.done).push(inverse);
    this.stepCount++;
  }

  /** The step that would undo or redo the last one, if there is one. */
  reversal(kind) {
    const last = (kind === "undo" ? this.done : this.undone).at(-1);
    return last && { kind, ...last };
  }

  ownItem(id) {
    return this.#own.get(id);
  }

  /** The person's items in a video, in order of time. */
  ownIn(video) {
    return [...this.#videos[video].own.values()].sort(byTime);
  }

  /** What would be left of `open` items, by default all the guesses, if the person's items were `own`. */
  leftIn(video, own, open = this.#videos[video].guesses) {
    const state = this.#videos[video];
    if (!own.length) return open;
    state.concurrent ??= concurrentLabels(state.guesses);
    return guessesLeft(open, own.toSorted(byTime), state.concurrent);
  }

  /** A video's `items` in order of time, `counts` of marks and guesses by label, and its `watched` seconds. */
  inVideo(video) {
    return (this.#videos[video].shown ??= this.#summarise(video));
  }

  get items() {
    return [].concat(...this.#videos.map((_, video) => this.inVideo(video).items));
  }

  /** For each label in its lasting order: { marks, guesses }. A label that was only typed and undone is gone. */
  get counts() {
    const counts = new Map([...this.knownLabels].map((label) => [label, { marks: 0, guesses: 0 }]));
    const used = new Set(this.data.labels);
    for (const video of this.#videos.keys()) {
      for (const [label, { marks, guesses }] of this.inVideo(video).counts) {
        counts.get(label).marks += marks;
        counts.get(label).guesses += guesses;
        used.add(label);
      }
    }
    return new Map([...counts].filter(([label]) => used.has(label)));
  }

  get labels() {
    return [...this.counts.keys()];
  }

  /** The subjects that a video is known to have. */
  subjectsIn(video) {
    const named = this.inVideo(video).items.map((item) => item.subject);
    return [...new Set([...this.data.videos[video].subjects, ...named])].filter(Boolean).sort();
  }

  #summarise(video) {
    const own = this.ownIn(video);
    const items = [...own, ...this.leftIn(video, own)].sort(byTime);
    const counts = new Map();
    for (const item of items.filter((one) => one.label)) {
      if (!counts.has(item.label)) counts.set(item.label, { marks: 0, guesses: 0 });
      if (isEvent(item)) counts.get(item.label)[isMark(item) ? "marks" : "guesses"]++;
    }
    const open = items.filter(isGuess).length;
    const checked = own.filter((item) => !isWatched(item)).length;
    return { items, counts, open, checked, watched: total(union(own.map(spanOf))) };
  }

  /** Gives the changes that take these back. */
  #change(changes) {
    const inverse = changes.map(([id]) => [id, this.#own.get(id) ?? null]);
    for (const [id, item] of changes) {
      const video = this.#videos[(item ?? this.#own.get(id))?.video];
      if (!video) continue;
      for (const items of [this.#own, video.own]) item ? items.set(id, item) : items.delete(id);
      if (item?.label) this.knownLabels.add(item.label);
      video.shown = null;
    }
    return inverse;
  }
}
