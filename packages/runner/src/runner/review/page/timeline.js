// Two timelines of the open video: all of it, and a window of it with a lane for each subject.

import { RULER, WATCHED_LANE, drawDetail, drawOverview, laneHeight } from "page/drawing.js";
import { isDeleted, isPoint, isWatched } from "page/items.js";
import { lanesOf } from "page/lanes.js";
import { byId, clamp, element, refill } from "page/looks.js";

const GRIP = 7; // pixels from an edge within which it can be dragged
const SLIP = 5; // pixels that the mouse may move during a click

export class Timeline {
  /** `on` has seek(time), click(item, subject), choose(item), trim(item, start, end), draw(start, end, subject)
   *  and subject(subject), for a click on a lane's name. The subject is null in the lane of watched time. */
  constructor(on) {
    Object.assign(this, { on, detail: byId("detail"), overview: byId("overview"), from: 0, to: 1, scene: null });
    this.detail.onpointerdown = (pointer) => pointer.button || this.#press(pointer);
    this.detail.ondblclick = (pointer) => this.#itemAt(pointer) && on.choose(this.#itemAt(pointer));
    this.detail.onpointermove = (pointer) => { this.detail.style.cursor = this.#edgeAt(pointer) ? "ew-resize" : ""; };
    this.detail.addEventListener("wheel", (wheel) => this.#scroll(wheel), { passive: false });
    this.overview.onpointerdown = (pointer) => {
      const seek = (moved) => on.seek(this.#share(this.overview, moved) * this.scene.duration);
      seek(pointer);
      this.#drag(pointer, seek);
    };
    byId("lanes").onclick = (pointer) => on.subject(this.#laneAt(pointer)?.subject);
    new ResizeObserver(() => requestAnimationFrame(() => this.scene && this.#drawAll())).observe(this.detail);
  }

  /** `notices` are stretches that lie over all lanes: { start, end, kind, text }. */
  show({ items, subjects, duration, ...rest }) {
    const lanes = lanesOf(items, subjects);
    duration = items.reduce((last, item) => Math.max(last, item.end), duration || 1);
    this.scene = { ...rest, lanes, duration, watched: items.filter(isWatched) };
    this.detail.style.height = `${RULER + lanes.length * laneHeight(lanes) + WATCHED_LANE}px`;
    const name = (text, height, isCurrent) => element(
      isCurrent ? "div.cut.current" : "div.cut", { style: `height: ${height}px; line-height: ${height - 2}px`, title: text }, text,
    );
    refill(byId("lanes"), [
      name("", RULER),
      ...lanes.map(({ subject }, lane) => {
        const text = lanes[lane - 1]?.subject === subject ? "" : subject || (subjects.length ? "no subject" : "events");
        return name(text, laneHeight(lanes), subjects.length && subject === rest.subject);
      }),
      name("watched", WATCHED_LANE),
    ]);
    this.#drawAll();
  }

  /** Put a stretch in the middle of the window, with some of what surrounds it. */
  frame(start, end) {
    const width = Math.max(20, (end - start) * 1.6);
    this.#look((start + end - width) / 2, width);
  }

  zoom(factor, around) {
    this.#look(around - (around - this.from) * factor, (this.to - this.from) * factor);
  }

  /** Move the playheads, and the window too if they would leave it. `marking` is a new stretch's [start, end]. */
  follow(time, marking) {
    const width = this.to - this.from;
    const isLost = time !== this.time && (time < this.from || time > this.to);
    Object.assign(this, { time, marking });
    if (isLost) this.#look(time - width * (time < this.from ? 0.8 : 0.2), width);
    this.#placeMarks();
  }

  #look(from, width) {
    width = Math.min(Math.max(width, 1), this.scene.duration);
    this.from = clamp(from, 0, this.scene.duration - width);
    this.to = this.from + width;
    drawDetail(this.detail, this.scene, this.from, this.to);
    this.#placeMarks();
  }

  #drawAll() {
    drawOverview(this.overview, this.scene);
    this.#look(this.from, this.to - this.from);
  }

  #placeMarks() {
    const place = (mark, from, to, start, end) => {
      mark.style.left = `${(100 * (start - from)) / (to - from)}%`;
      if (end !== undefined) mark.style.width = `${(100 * (end - start)) / (to - from)}%`;
    };
    place(this.detail.querySelector(".playhead"), this.from, this.to, this.time);
    place(this.overview.querySelector(".playhead"), 0, this.scene.duration, this.time);
    place(this.overview.querySelector(".window"), 0, this.scene.duration, this.from, this.to);
    const [box, span] = [this.detail.querySelector(".marking"), this.drawn ?? this.marking];
    box.hidden = !span;
    if (span) place(box, this.from, this.to, ...span);
  }

  #share(track, pointer) {
    return clamp((pointer.clientX - track.getBoundingClientRect().left) / track.clientWidth, 0, 1);
  }

  #timeAt(pointer) {
    return this.from + this.#share(this.detail, pointer) * (this.to - this.from);
  }

  #pixelsFrom(time, pointer) {
    return (Math.abs(time - this.#timeAt(pointer)) / (this.to - this.from)) * this.detail.clientWidth;
  }

  /** The lane under the pointer, or nothing on the ruler. */
  #laneAt(pointer) {
    const { lanes, watched } = this.scene;
    const y = pointer.clientY - this.detail.getBoundingClientRect().top - RULER;
    return y < 0 ? null : lanes[Math.floor(y / laneHeight(lanes))] ?? { subject: null, items: watched };
  }

  #itemAt(pointer) {
    const time = this.#timeAt(pointer);
    const isUnder = (item) => (isPoint(item) ? this.#pixelsFrom(item.start, pointer) <= GRIP : item.start <= time && time < item.end);
    const under = this.#laneAt(pointer)?.items.filter(isUnder) ?? [];
    return under.find((item) => !isDeleted(item)) ?? under[0];
  }

  /** "start" or "end", if the pointer is on that edge of the chosen item. */
  #edgeAt(pointer) {
    const { chosen } = this.scene;
    if (!this.#laneAt(pointer)?.items.some((item) => item.id === chosen?.id)) return null;
    const edge = this.#pixelsFrom(chosen.start, pointer) < this.#pixelsFrom(chosen.end, pointer) ? "start" : "end";
    return this.#pixelsFrom(chosen[edge], pointer) <= GRIP ? edge : null;
  }

  #press(pointer) {
    const [lane, edge, time] = [this.#laneAt(pointer), this.#edgeAt(pointer), this.#timeAt(pointer)];
    const item = this.#itemAt(pointer);
    this.on.seek(time);
    if (!lane) return this.#drag(pointer, (moved) => this.on.seek(this.#timeAt(moved)));
    if (edge) return this.#dragEdge(pointer, this.scene.chosen, edge);
    const move = (moved) => {
      this.drawn = [time, this.#timeAt(moved)].sort((a, b) => a - b);
      this.on.seek(this.#timeAt(moved));
    };
    this.#drag(pointer, move, () => {
      const span = this.drawn;
      this.drawn = null;
      if (span) this.on.draw(...span, lane.subject);
      else this.on.click(item, lane.subject);
    });
  }

  #dragEdge(pointer, item, edge) {
    let dragged = item;
    const move = (moved) => {
      const time = this.#timeAt(moved);
      const [start, end] = isPoint(item) ? [time, time] : [time, item[edge === "start" ? "end" : "start"]].sort((a, b) => a - b);
      dragged = { ...item, start, end };
      this.on.seek(time);
      drawDetail(this.detail, { ...this.scene, chosen: dragged }, this.from, this.to);
    };
    this.#drag(pointer, move, () => dragged !== item && this.on.trim(item, dragged.start, dragged.end));
  }

  /** Follow the pointer until it is released. A slip of a few pixels is no drag. */
  #drag(pointer, move, release = () => {}) {
    const listening = new AbortController();
    let isDragging = false;
    const listen = (name, listener) => addEventListener(name, listener, { signal: listening.signal });
    listen("pointermove", (moved) => (isDragging ||= Math.abs(moved.clientX - pointer.clientX) > SLIP) && move(moved));
    listen("pointerup", () => {
      listening.abort();
      release();
    });
    listen("pointercancel", () => listening.abort());
  }

  #scroll(wheel) {
    wheel.preventDefault();
    const width = this.to - this.from;
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) this.#look(this.from + (wheel.deltaX / this.detail.clientWidth) * width, width);
    else this.zoom(Math.exp(wheel.deltaY / 400), this.#timeAt(wheel));
  }
}
