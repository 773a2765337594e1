// The list of events. Only the rows in sight exist, so that thousands cost no more than twenty.

const ROW = 46; // pixels, as in style.css

class Queue {
  constructor(events, onChoose) {
    Object.assign(this, { events, box: byId("queue"), listed: [], chosen: null });
    this.box.onscroll = () => this.#draw();
    this.box.onclick = (click) => {
      const row = click.target.closest(".row");
      if (row) onChoose(this.listed[row.dataset.place]);
    };
    new ResizeObserver(() => this.#draw()).observe(this.box);
  }

  /** List the events as the menus say. The chosen one stays listed, though it may have a new label. */
  show(chosen) {
    const label = byId("filter").value;
    const certainty = (event) => event.probability ?? (event.status === "unreviewed" ? -Infinity : Infinity);
    this.listed = this.events.all.filter((event) => !label || event.label === label || event === chosen);
    if (byId("order").value === "doubt") this.listed.sort((a, b) => certainty(a) - certainty(b) || 0);
    this.chosen = chosen;
    byId("rows").style.height = `${this.listed.length * ROW}px`;
    if (chosen) {
      const top = this.listed.indexOf(chosen) * ROW;
      this.box.scrollTop = clamp(this.box.scrollTop, top + 3 * ROW - this.box.clientHeight, top - ROW);
    }
    this.#draw();
  }

  /** The event some rows below the chosen one, or above it. */
  step(rows) {
    return this.listed[clamp(this.listed.indexOf(this.chosen) + rows, 0, this.listed.length - 1)];
  }

  /** The next event that nobody has checked, going round to the top. */
  nextOpen() {
    const after = this.listed.indexOf(this.chosen) + 1;
    return [...this.listed.slice(after), ...this.listed.slice(0, after)].find((event) => !isChecked(event));
  }

  #draw() {
    const first = Math.floor(this.box.scrollTop / ROW);
    const inSight = this.listed.slice(first, first + Math.ceil(this.box.clientHeight / ROW) + 1);
    byId("rows").replaceChildren(...inSight.map((event, offset) => this.#row(event, first + offset)));
  }

  #row(event, place) {
    const { videos } = this.events.data;
    const facts = [clockTime(event.start), `${(event.end - event.start).toFixed(1)} s`];
    if (videos.length > 1) facts.push(videos[event.video].name.split(/[/\\]/).pop());
    const row = element(
      isDeleted(event) ? "div.row.deleted" : "div.row",
      { role: "option", ariaSelected: String(event === this.chosen) },
      element("i.dot", { colour: colourOf(event.label, this.events.labels) }),
      element("b.cut", {}, nameOf(event)),
      verdict(event),
      element("span.dim.cut", {}, facts.join(" · ")),
    );
    row.dataset.place = place;
    row.style.top = `${place * ROW}px`;
    return row;
  }
}
