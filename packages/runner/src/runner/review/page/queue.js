// A list of items to go through. Only the rows in sight exist, so that thousands cost no more than twenty.

import { isDeleted, isOpen, isPoint, nameOf } from "page/items.js";
import { clamp, clockTime, dot, element, refill, verdict } from "page/looks.js";

const ROW = 46; // pixels, as in style.css

export class Queue {
  /** `listItems()` gives the items in their order. */
  constructor(box, videos, listItems, onChoose) {
    Object.assign(this, { box, videos, listItems, rows: box.appendChild(element("div.rows")), listed: [], place: -1 });
    box.onscroll = () => this.#draw();
    box.onclick = (click) => {
      const row = click.target.closest(".row");
      if (row) onChoose(this.listed[row.dataset.place]);
    };
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(box);
  }

  /** `place` is where the chosen item is or, if it has left the list, half a row before where it was. */
  show(chosen, labels) {
    const moved = chosen?.id !== this.chosenId;
    Object.assign(this, { labels, listed: this.listItems(), chosenId: chosen?.id });
    const found = this.listed.findIndex((item) => item.video === chosen?.video && item.id === chosen.id);
    this.place = found >= 0 ? found : Math.ceil(this.place) - 0.5;
    this.rows.style.height = `${this.listed.length * ROW}px`;
    if (found >= 0 && moved) {
      this.box.scrollTop = clamp(this.box.scrollTop, (found + 3) * ROW - this.box.clientHeight, (found - 1) * ROW);
    }
    this.#draw();
  }

  /** Go back to before the first item. */
  rewind() {
    this.place = -1;
    this.box.scrollTop = 0;
  }

  /** The item after the chosen one, or with -1 before it. */
  step(direction) {
    const place = direction > 0 ? Math.floor(this.place) + 1 : Math.ceil(this.place) - 1;
    return this.listed[clamp(place, 0, this.listed.length - 1)];
  }

  /** The next item that nobody has checked, going round to the top. */
  nextOpen() {
    return this.listed.find((item, place) => place > this.place && isOpen(item)) ?? this.listed.find(isOpen);
  }

  #draw() {
    const first = Math.floor(this.box.scrollTop / ROW);
    const inSight = this.listed.slice(first, first + Math.ceil(this.box.clientHeight / ROW) + 1);
    refill(this.rows, inSight.map((item, offset) => this.#row(item, first + offset)));
  }

  #row(item, place) {
    const length = isPoint(item) ? "point" : `${(item.end - item.start).toFixed(1)} s`;
    const facts = [clockTime(item.start), length, item.subject, this.videos.length > 1 && this.videos[item.video].name];
    const text = facts.filter(Boolean).join(" · ");
    const row = element(
      isDeleted(item) ? "div.row.deleted" : "div.row",
      { role: "option", ariaSelected: String(item.id === this.chosenId), title: text },
      dot(item.label, this.labels),
      element("b.cut", {}, item.label || !item.query ? nameOf(item) : item.query),
      item.reason ? element("span.verdict.open", {}, item.reason) : verdict(item),
      element("span.dim.cut", {}, text),
    );
    row.dataset.place = place;
    row.style.top = `${place * ROW}px`;
    return row;
  }
}
