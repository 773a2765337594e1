// The offline page's store: the browser's own. It holds, for each page, the steps that were made in it, and beside
// them the page's events, so that the work can be saved whole even after another page has taken its place.

import { userError } from "page/editor.js";
import { newId } from "page/items.js";
import { Work } from "page/work.js";

const FORMAT = 2;
const STEPS = "fewmotion-steps:";
const EVENTS = "fewmotion-events:";
const TRAIL = "fewmotion-";
const YEAR = 365 * 24 * 3600; // seconds
const FORMAT_1 = "fewmotion-review:";

/** Storage may be switched off or full. Gives undefined then. */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

const read = (key) => attempt(() => JSON.parse(localStorage.getItem(key)));

export class BrowserStore {
  /** Whether the browser holds every step. If not, only a saved CSV does. */
  keepsAll = true;

  constructor(work) {
    Object.assign(this, { work, id: work.data.id, steps: [] });
    this.catchUp();
  }

  async packedFrames(video) {
    return this.work.data.videos[video].frames;
  }

  /** Apply the steps that other tabs have stored. Gives whether there were any. */
  catchUp() {
    const stored = this.keepsAll ? read(STEPS + this.id)?.steps.slice(this.steps.length) ?? [] : [];
    stored.forEach((step) => this.#apply(step));
    return stored.length > 0;
  }

  async append(step) {
    if (this.catchUp()) throw userError("That wasn't done, since another tab had just made a change. Please do it again.");
    this.#apply(step);
    const { videos, labels, marks, guesses, saveAs } = this.work.data;
    this.keepsAll &&= attempt(() => {
      if (localStorage.getItem(EVENTS + this.id) === null) {
        const brief = videos.map((video) => ({ ...video, frames: null }));
        localStorage.setItem(EVENTS + this.id, JSON.stringify({ videos: brief, labels, marks, guesses, saveAs }));
      }
      localStorage.setItem(STEPS + this.id, JSON.stringify({ format: FORMAT, steps: this.steps }));
      this.#leaveTrail();
      return true;
    }) ?? false;
  }

  /** The work done in earlier pages of this folder: [{ work, forget() }]. */
  earlierWork() {
    const folder = STEPS + this.id.split("-")[0];
    return (attempt(() => Object.keys(localStorage)) ?? []).flatMap((key) => {
      const eventsKey = key.replace(STEPS, EVENTS);
      const forget = () => [key, eventsKey].forEach((one) => localStorage.removeItem(one));
      if (key.startsWith(FORMAT_1)) return workOfFormat1(read(key)).map((work) => ({ work, forget }));
      if (!key.startsWith(folder) || key === STEPS + this.id) return [];
      const work = new Work(read(eventsKey));
      read(key).steps.forEach((step) => work.apply(step));
      return [{ work, forget }];
    });
  }

  /** Where this page was when it was last edited, if its work can't be had from here.
   *  Firefox keeps a file's storage under the file's path. Its cookies are shared, but too small for the work. */
  get formerPlace() {
    const trail = attempt(() => document.cookie.match(`${TRAIL}${this.id}=([^;]*)`)?.[1]);
    return trail && !this.steps.length && trail !== encodeURIComponent(location.pathname) ? decodeURIComponent(decodeURIComponent(trail)) : null;
  }

  #leaveTrail() {
    attempt(() => { document.cookie = `${TRAIL}${this.id}=${encodeURIComponent(location.pathname)}; path=/; max-age=${YEAR}`; });
  }

  #apply(step) {
    this.steps.push(step);
    this.work.apply(step);
  }
}

/** Format 1 holds only the changed events, under the page's path. */
function workOfFormat1(record) {
  if (record.page !== location.pathname || !record.unsaved) return [];
  const checked = record.changes.map(([, event]) => event).filter((event) => event && event.status !== "unreviewed");
  const marks = checked.map((event) => ({ ...event, id: newId(), subject: "", label: event.status === "deleted" ? "" : event.label }));
  const videos = record.paths.map((path) => ({ name: path, path, rows: [], subjects: [] }));
  return [new Work({ videos, labels: [], marks, guesses: {} })];
}
