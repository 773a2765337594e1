// Two timelines of the open video: all of it, and a window around the chosen event.

const RULER = 18; // pixels
const GRIP = 7; // pixels from an edge within which it can be dragged
const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

class Timeline {
  /** `on` has choose(event), seek(time), preview(time) and trim(event, start, end). */
  constructor(events, on) {
    Object.assign(this, { events, on, detail: byId("detail"), overview: byId("overview"), from: 0, to: 1 });
    this.detail.onpointerdown = (pointer) => this.#press(pointer);
    this.detail.onpointermove = (pointer) => { this.detail.style.cursor = this.#edgeAt(pointer) ? "ew-resize" : ""; };
    this.detail.addEventListener("wheel", (wheel) => this.#scroll(wheel), { passive: false });
    this.overview.onpointerdown = (pointer) => {
      this.#drag(this.overview, pointer, (moved) => on.seek(this.#share(this.overview, moved) * this.duration));
    };
    new ResizeObserver(() => this.shown && this.#drawAll()).observe(this.detail);
  }

  /** Draw a video's events. Those that overlap go to lanes of their own; deleted ones lie under the first. */
  show(video, chosen) {
    this.shown = this.events.inVideo[video];
    this.chosen = chosen?.video === video ? chosen : null;
    this.duration = this.shown.reduce((last, event) => Math.max(last, event.end), this.events.data.videos[video].duration);
    this.lanes = new Map();
    const ends = [0];
    for (const event of this.shown.filter((one) => !isDeleted(one))) {
      const free = ends.findIndex((end) => end <= event.start);
      this.lanes.set(event.id, free < 0 ? ends.length : free);
      ends[this.lanes.get(event.id)] = event.end;
    }
    this.laneCount = ends.length;
    this.#drawAll();
  }

  /** Put a stretch in the middle of the window, with some of what surrounds it. */
  frame(start, end) {
    const width = Math.max(20, (end - start) * 2.5);
    this.#look((start + end - width) / 2, width);
  }

  zoom(factor, around) {
    this.#look(around - (around - this.from) * factor, (this.to - this.from) * factor);
  }

  /** Move the playheads, and the window too if they would leave it. `marking` is a new event's [start, end]. */
  follow(time, marking) {
    const width = this.to - this.from;
    if (time !== this.time && (time < this.from || time > this.to)) this.#look(time - width * (time < this.from ? 0.8 : 0.2), width);
    this.time = time;
    this.marking = marking;
    this.#placeMarks();
  }

  #look(from, width) {
    width = Math.min(Math.max(width, 1), this.duration);
    this.from = clamp(from, 0, this.duration - width);
    this.to = this.from + width;
    this.#drawDetail();
  }

  #placeMarks() {
    const place = (mark, from, to, start, end) => {
      mark.style.left = `${(100 * (start - from)) / (to - from)}%`;
      if (end !== undefined) mark.style.width = `${(100 * (end - start)) / (to - from)}%`;
    };
    place(this.detail.querySelector(".playhead"), this.from, this.to, this.time);
    place(this.overview.querySelector(".playhead"), 0, this.duration, this.time);
    place(this.overview.querySelector(".window"), 0, this.duration, this.from, this.to);
    const marking = this.detail.querySelector(".marking");
    marking.hidden = !this.marking;
    if (this.marking) place(marking, this.from, this.to, ...this.marking);
  }

  #drawAll() {
    const { pen, width, height } = this.#cleared(this.overview);
    const lane = (height - 8) / this.laneCount;
    for (const event of this.shown.filter((one) => !isDeleted(one))) {
      const length = ((event.end - event.start) / this.duration) * width;
      pen.fillStyle = colourOf(event.label, this.events.labels);
      pen.fillRect((event.start / this.duration) * width, 4 + this.lanes.get(event.id) * lane, Math.max(length - 1, 1), lane);
    }
    this.#drawDetail();
  }

  /** `dragged` stands in for the chosen event while its edge is held. */
  #drawDetail(dragged = this.chosen) {
    const { pen, width, height } = this.#cleared(this.detail);
    const x = (time) => clamp(((time - this.from) / (this.to - this.from)) * width, -20, width + 20);
    const step = TICK_STEPS.find((one) => (one / (this.to - this.from)) * width >= 80) ?? this.duration;
    pen.textBaseline = "middle";
    pen.font = "11px system-ui, sans-serif";
    pen.fillStyle = GREY;
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      pen.fillRect(x(tick * step), 4, 1, RULER - 7);
      pen.fillText(clockTime(tick * step, step < 1 ? 1 : 0), x(tick * step) + 4, RULER / 2 + 1);
    }
    const seen = this.shown.filter((event) => event.end > this.from && event.start < this.to && event.id !== dragged?.id);
    const lane = (height - RULER - 4) / this.laneCount;
    pen.font = "600 12px system-ui, sans-serif";
    for (const event of [...seen.filter(isDeleted), ...seen.filter((one) => !isDeleted(one)), ...(dragged ? [dragged] : [])]) {
      const top = RULER + 2 + (this.lanes.get(event.id) ?? 0) * lane;
      this.#drawEvent(pen, event, event === dragged, x(event.start), top, x(event.end) - x(event.start), lane - 3);
    }
    this.#placeMarks();
  }

  /** Solid once it is checked, pale until then, and an outline if it is deleted. */
  #drawEvent(pen, event, chosen, left, top, width, height) {
    const colour = colourOf(event.label, this.events.labels);
    const solid = isChecked(event) && !isDeleted(event);
    pen.fillStyle = colour;
    if (width < 4 && !chosen) return isDeleted(event) || pen.fillRect(left, top, Math.max(width - 1, 1), height);
    pen.save();
    pen.beginPath();
    pen.roundRect(left + 1, top, Math.max(width - 2, 2), height, 5);
    pen.globalAlpha = isDeleted(event) ? 0 : solid ? 1 : 0.3;
    pen.fill();
    pen.globalAlpha = 1;
    pen.strokeStyle = chosen ? "#fff" : colour;
    pen.lineWidth = chosen ? 2.5 : 1;
    pen.setLineDash(isDeleted(event) ? [4, 4] : []);
    pen.stroke();
    if (width > 28 && height > 11) {
      pen.clip();
      pen.fillStyle = solid ? "#14161b" : isDeleted(event) ? GREY : "#fff";
      pen.fillText(isDeleted(event) ? "deleted" : event.label, Math.max(left, 0) + 8, top + height / 2 + 1);
    }
    pen.restore();
  }

  #cleared(track) {
    const canvas = track.querySelector("canvas");
    const { clientWidth: width, clientHeight: height } = track;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return { pen, width, height };
  }

  #share(track, pointer) {
    return clamp((pointer.clientX - track.getBoundingClientRect().left) / track.clientWidth, 0, 1);
  }

  #timeAt(pointer) {
    return this.from + this.#share(this.detail, pointer) * (this.to - this.from);
  }

  /** "start" or "end", if the pointer is on that edge of the chosen event. */
  #edgeAt(pointer) {
    if (!this.chosen || pointer.offsetY < RULER) return null;
    const distance = (edge) => Math.abs(this.chosen[edge] - this.#timeAt(pointer));
    const edge = distance("start") < distance("end") ? "start" : "end";
    return (distance(edge) / (this.to - this.from)) * this.detail.clientWidth <= GRIP ? edge : null;
  }

  #press(pointer) {
    const edge = this.#edgeAt(pointer);
    if (edge) return this.#dragEdge(pointer, this.chosen, edge);
    const time = this.#timeAt(pointer);
    const lane = Math.floor(((pointer.offsetY - RULER) / (this.detail.clientHeight - RULER)) * this.laneCount);
    const under = this.shown.filter((event) => event.start <= time && time < event.end && (this.lanes.get(event.id) ?? 0) === lane);
    if (under.length) this.on.choose(under.find((event) => !isDeleted(event)) ?? under[0]);
    this.#drag(this.detail, pointer, (moved) => this.on.seek(this.#timeAt(moved)));
  }

  #dragEdge(pointer, event, edge) {
    const [lowest, highest] = edge === "start" ? [0, event.end - SHORTEST] : [event.start + SHORTEST, this.duration];
    let dragged = event;
    const move = (moved) => {
      if (moved === pointer) return; // a click alone changes nothing
      dragged = { ...event, [edge]: clamp(this.#timeAt(moved), lowest, highest) };
      this.on.preview(dragged[edge]);
      this.#drawDetail(dragged);
    };
    this.#drag(this.detail, pointer, move, () => dragged !== event && this.on.trim(event, dragged.start, dragged.end));
  }

  #drag(track, pointer, move, release = () => {}) {
    track.setPointerCapture(pointer.pointerId);
    track.addEventListener("pointermove", move);
    const finish = () => {
      track.removeEventListener("pointermove", move);
      release();
    };
    track.addEventListener("pointerup", finish, { once: true });
    move(pointer);
  }

  #scroll(wheel) {
    wheel.preventDefault();
    const width = this.to - this.from;
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) this.#look(this.from + (wheel.deltaX / this.detail.clientWidth) * width, width);
    else this.zoom(Math.exp(wheel.deltaY / 400), this.#timeAt(wheel));
  }
}
