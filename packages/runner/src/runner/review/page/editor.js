// What is chosen, and the one way by which any change is made: store it first, and only then show it.

import { ask } from "page/dialogs.js";
import * as edits from "page/edits.js";
import { isMark, isOpen, isWatched, overlaps } from "page/items.js";
import { banner, counted, toast } from "page/looks.js";
import { Player } from "page/player.js";

export class Editor {
  chosen = null;
  subject = ""; // of new events
  marking = null; // the stretch that is being added: { from, isWatched }
  pending = 0; // actions that are under way
  #last = Promise.resolve();

  /** `store` has append(step), which resolves once the step is safe and is applied to `work`, and packedFrames(video). */
  constructor(work, store) {
    Object.assign(this, { work, store, videos: work.data.videos });
    this.player = new Player(this.videos, (video) => store.packedFrames(video), () => this.view.showTime());
  }

  /** Run actions one after another, so that a quick typist's keys each meet the result of the one before. */
  perform(action) {
    this.pending++;
    this.#last = this.#last.then(action).catch((error) => {
      if (!error.isForUser) reportError(error);
      banner("failure", error.message.replace(/^./, (first) => first.toUpperCase()));
      this.refresh();
    }).finally(() => this.pending--);
    return this.#last;
  }

  /** The [start, end] of the stretch that is being added. */
  get marked() {
    return this.marking && [this.marking.from, this.player.time].sort((a, b) => a - b);
  }

  /** Show the work as it is now, also after another tab or the model has changed it. */
  refresh() {
    const { chosen, work } = this;
    const isThere = (item) => work.leftIn(item.video, work.ownIn(item.video), [item])[0] === item;
    if (chosen?.status === "suggested") this.chosen = isThere(chosen) ? chosen : null;
    else if (chosen) this.chosen = work.inVideo(chosen.video).items.find((item) => item.id === chosen.id) ?? null;
    if (this.player.loop && this.chosen) this.player.loop = this.chosen;
    this.view.render();
  }

  choose(item) {
    this.chosen = item;
    if (item && !isWatched(item)) this.subject = item.subject;
    this.view.render();
  }

  /** Choose an item, and play it over and over. */
  watch(item) {
    if (!item) return;
    this.stopMarking();
    this.player.open(item.video);
    this.choose(item);
    this.view.timeline.frame(item.start, item.end);
    this.player.repeat(item);
  }

  openVideo(video, start = 0, end = start) {
    this.stopMarking();
    this.player.open(video);
    const subjects = this.work.subjectsIn(video);
    if (subjects.length && !subjects.includes(this.subject)) this.subject = subjects[0];
    this.choose(null);
    this.view.timeline.frame(start, end);
    this.player.stopAt(start);
  }

  stopMarking() {
    if (!this.marking) return;
    this.marking = null;
    toast("");
    this.view.render();
  }

  /** Make `changes` to the item `source`, or to none, as one step. Gives false if the user thinks better of it. */
  async change(source, changes, what) {
    if (!changes.length) return true;
    changes = await this.#withNeighbours(source, source ? edits.covering(this.work, source, changes) : changes);
    changes = changes && await this.#withGuesses(source, changes);
    if (changes) await this.commit({ kind: "edit", what, changes }, what);
    else this.view.render();
    return Boolean(changes);
  }

  /** Store a step, and choose the item that it is about. */
  async commit(step, message) {
    await this.store.append(step);
    banner("failure");
    this.chosen = step.changes[0][1];
    this.refresh();
    toast(message);
  }

  /** A mark takes time from the marks that it grows into. Where that is more than a trim, the user decides. */
  async #withNeighbours(source, changes) {
    const [hit, item] = [edits.neighboursHit(this.work, source, changes), changes[0][1]];
    const cuts = (marks) => marks.flatMap((mark) => edits.givingWay(mark, item));
    const isTrim = source && hit.every((mark) => !overlaps(mark, source) && (mark.start < item.start) !== (mark.end > item.end));
    if (!hit.length || isTrim) return [...changes, ...cuts(hit)];
    const same = hit.filter((mark) => mark.label === item.label);
    const labels = [...new Set(hit.map((mark) => mark.label))].slice(0, 5).join(", ");
    const answer = await ask(`This ${item.label} overlaps ${counted(hit.length, "event")} that you have checked (${labels}).`, {
      ...(same.length < hit.length && { both: "They happen at once: keep both" }),
      replace: "Replace them in that time",
    });
    return answer && [...changes, ...cuts(answer === "both" ? same : hit)];
  }

  /** Guesses don't count in time that a person has marked or watched, so the user decides before many go. */
  async #withGuesses(source, changes) {
    const [lost, item] = [edits.guessesLost(this.work, source, changes), changes[0][1]];
    if (lost.length <= (item && isMark(item) ? 1 : 0)) return changes;
    const kept = lost.filter((guess) => isWatched(item) || guess.label !== item.label);
    const answer = await ask(`That covers ${counted(lost.length, "guess", "guesses")} that you haven't checked.`, {
      drop: "They are wrong: drop them",
      ...(kept.length && { keep: "They are right: accept them" }),
    });
    return answer && [...changes, ...(answer === "keep" ? kept.filter(isOpen).flatMap(edits.accept) : [])];
  }
}

/** An error whose message is written for the user. */
export const userError = (message) => Object.assign(new Error(message), { isForUser: true });
