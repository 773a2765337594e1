// The events, and every way to change them. An event is never altered: a change puts a new one under its id.

const SHORTEST = 0.05; // seconds; less than this is a slip, not an event
const CHECKED = new Set(["accepted", "corrected", "added", "deleted"]);

const isChecked = (event) => CHECKED.has(event.status);
const isDeleted = (event) => event.status === "deleted";
const byTime = (a, b) => a.video - b.video || a.start - b.start || a.end - b.end;
const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;

/** What is left of `event` outside `other`: no, one or two [start, end]. */
function outside(event, other) {
  const parts = [[event.start, Math.min(event.end, other.start)], [Math.max(event.start, other.end), event.end]];
  return parts.filter(([start, end]) => end - start >= SHORTEST);
}

class Events {
  constructor(data) {
    this.data = data;
    this.original = data.events.map(([video, start, end, label, probability, status], id) => (
      { id, video, start, end, label, probability, status }
    ));
    this.restore([]);
  }

  /** Start again from the page's own events, with `changes` ([id, event or null]) made to them. */
  restore(changes) {
    this.changes = new Map(changes);
    this.nextId = changes.reduce((next, [id]) => Math.max(next, id + 1), this.original.length);
    this.done = [];
    this.undone = [];
    this.#index();
  }

  get(id) {
    return this.changes.has(id) ? this.changes.get(id) : this.original[id] ?? null;
  }

  /** Whether an event has a real label, and is not `unknown` or a stretch that was saved as deleted. */
  isNamed(event) {
    return this.labels.includes(event.label);
  }

  /** An event that is like no class is confirmed as no action. */
  accept(event) {
    if (!this.isNamed(event)) return this.remove(event);
    const source = this.original[event.id];
    const same = source && ["start", "end", "label"].every((key) => source[key] === event[key]);
    const kept = isChecked(event) && !isDeleted(event);
    return this.#put(event, kept ? {} : { status: !source ? "added" : same ? "accepted" : "corrected" });
  }

  /** A found event stays, as known background. One that was added here just goes. */
  remove(event) {
    if (event.status === "added") return this.#commit([[event.id, null]]);
    return this.#put(event, { status: "deleted" });
  }

  relabel(event, label) {
    if (label === event.label) return this.accept(event);
    return this.#put(event, { label, status: event.status === "added" ? "added" : "corrected" });
  }

  trim(event, start, end) {
    return this.#put(event, { start: toMillisecond(start), end: toMillisecond(end), status: this.#edited(event) });
  }

  add(video, start, end, label) {
    const event = { id: this.nextId++, video, start: toMillisecond(start), end: toMillisecond(end), label };
    return this.#put(event, { probability: null, status: "added" });
  }

  split(event, time) {
    const status = this.#edited(event);
    const first = { ...event, end: toMillisecond(time), status };
    const second = { ...event, id: this.nextId++, start: first.end, status };
    return this.#commit([[second.id, second], [first.id, first]]);
  }

  join(event, next) {
    return this.#put(event, { end: Math.max(event.end, next.end), status: this.#edited(event) }, next);
  }

  undo() {
    return this.#replay(this.done, this.undone);
  }

  redo() {
    return this.#replay(this.undone, this.done);
  }

  #edited(event) {
    return event.status === "added" || isDeleted(event) || !this.isNamed(event) ? event.status : "corrected";
  }

  /** Change an event, and drop `absorbed`. Where no events overlapped at first, its neighbours give way. */
  #put(old, fields, absorbed = null) {
    const event = { ...old, ...fields };
    const changes = absorbed ? [[event.id, event], [absorbed.id, null]] : [[event.id, event]];
    const neighbours = this.data.exclusive && !isDeleted(event) ? this.inVideo[event.video] : [];
    for (const other of neighbours) {
      const clear = other.end <= event.start || other.start >= event.end;
      if (clear || other.id === event.id || other === absorbed || isDeleted(other)) continue;
      const status = other.status === "accepted" ? "corrected" : other.status;
      const [first = null, second] = outside(other, event).map(([start, end]) => ({ ...other, start, end, status }));
      changes.push([other.id, first]);
      if (second) changes.push([this.nextId, { ...second, id: this.nextId++ }]);
    }
    return this.#commit(changes);
  }

  /** Make changes as one step for undo. Gives the id of the first, which is the one that was asked for. */
  #commit(changes) {
    this.done.push(this.#apply(changes));
    this.undone = [];
    return changes[0][0];
  }

  #replay(from, to) {
    const changes = from.pop();
    if (!changes) return null;
    to.push(this.#apply(changes));
    return changes.find(([, event]) => event)?.[0] ?? changes[0][0];
  }

  /** Gives the changes that take these back. */
  #apply(changes) {
    const inverse = changes.map(([id]) => [id, this.get(id)]);
    for (const [id, event] of changes) {
      if (event === (this.original[id] ?? null)) this.changes.delete(id);
      else this.changes.set(id, event);
    }
    this.#index();
    return inverse;
  }

  #index() {
    const kept = this.original.filter((event) => !this.changes.has(event.id));
    this.all = [...kept, ...this.changes.values()].filter(Boolean).sort(byTime);
    this.inVideo = this.data.videos.map(() => []);
    for (const event of this.all) this.inVideo[event.video].push(event);
    const typed = [...this.changes.values()].map((event) => event?.label)
      .filter((label) => label && label !== this.data.unknown);
    this.labels = [...new Set([...this.data.labels, ...typed])];
  }
}
