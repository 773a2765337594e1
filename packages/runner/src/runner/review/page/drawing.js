// Drawing the two timelines. A `scene` is what they show: { lanes, watched, notices, chosen, labels, duration }.

import { isDeleted, isEvent, isMark, isPoint } from "page/items.js";
import { GREY, clamp, clockTime, colourOf } from "page/looks.js";

export const RULER = 18; // pixels
export const WATCHED_LANE = 16;
const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];
const [DARK, WATCHED] = ["#14161b", "#7fa98f"];
const NOTICE_COLOURS = { unreadable: "#ff6b6b", sample: "#f5c064" };

export const laneHeight = (lanes) => clamp(Math.floor(96 / lanes.length), 16, 36);

function cleared(track) {
  const canvas = track.querySelector("canvas");
  const { clientWidth: width, clientHeight: height } = track;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return { pen, width, height };
}

export function drawOverview(track, { lanes, watched, notices, labels, duration }) {
  const { pen, width, height } = cleared(track);
  const fill = ({ start, end }, colour, top, tall) => {
    pen.fillStyle = colour;
    pen.fillRect((start / duration) * width, top, Math.max(((end - start) / duration) * width - 1, 1), tall);
  };
  const tall = (height - 6) / lanes.length;
  for (const notice of notices) fill(notice, `${NOTICE_COLOURS[notice.kind]}55`, 0, height);
  for (const span of watched) fill(span, WATCHED, height - 3, 3);
  lanes.forEach(({ items }, lane) => {
    for (const item of items.filter(isEvent)) fill(item, colourOf(item.label, labels), 2 + lane * tall, tall);
  });
}

/** The time from `from` to `to`. `scene.chosen` may be a stand-in for its item, while an edge is dragged. */
export function drawDetail(track, scene, from, to) {
  const { pen, width, height } = cleared(track);
  const { lanes, chosen, labels } = scene;
  const x = (time) => clamp(((time - from) / (to - from)) * width, -20, width + 20);
  const inSight = (items) => items.filter((item) => item.end >= from && item.start <= to);
  const draw = (items, top, tall, colour) => {
    const rank = (item) => (item.id === chosen?.id ? 2 : Number(!isDeleted(item)));
    for (const item of inSight(items.map((one) => (one.id === chosen?.id ? chosen : one))).sort((a, b) => rank(a) - rank(b))) {
      const box = { left: x(item.start), wide: x(item.end) - x(item.start), top, tall };
      (isPoint(item) ? drawPoint : drawBar)(pen, item, box, colour ?? colourOf(item.label, labels), item === chosen);
    }
  };
  drawRuler(pen, from, to, x, width);
  const tall = laneHeight(lanes);
  lanes.forEach(({ items }, lane) => {
    pen.fillStyle = "#ffffff08";
    pen.fillRect(0, RULER + lane * tall, width, tall - 2);
    draw(items, RULER + lane * tall, tall - 2);
  });
  draw(scene.watched, height - WATCHED_LANE, WATCHED_LANE - 2, WATCHED);
  for (const notice of inSight(scene.notices)) drawNotice(pen, notice, x(notice.start), x(notice.end), height);
}

function drawRuler(pen, from, to, x, width) {
  const step = TICK_STEPS.find((one) => (one / (to - from)) * width >= 80) ?? to - from;
  pen.font = "11px system-ui, sans-serif";
  pen.fillStyle = GREY;
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    pen.fillRect(x(tick * step), 4, 1, RULER - 7);
    pen.fillText(clockTime(tick * step, step < 1 ? 1 : 0), x(tick * step) + 4, RULER / 2 + 1);
  }
}

/** Fill and outline the present path: solid if it is a mark, pale if it is not, and dashed if it counts for nothing. */
function paint(pen, item, colour, isChosen) {
  pen.fillStyle = colour;
  pen.globalAlpha = isDeleted(item) ? 0 : isMark(item) ? 1 : 0.3;
  pen.fill();
  pen.globalAlpha = 1;
  pen.strokeStyle = isChosen ? "#fff" : colour;
  pen.lineWidth = isChosen ? 2.5 : 1;
  pen.setLineDash(isEvent(item) || item.status === "watched" ? [] : [4, 4]);
  pen.stroke();
}

function drawBar(pen, item, { left, wide, top, tall }, colour, isChosen) {
  pen.save();
  pen.beginPath();
  pen.roundRect(left + 1, top + 0.5, Math.max(wide - 2, 1), tall - 1, 4);
  paint(pen, item, colour, isChosen);
  if (wide > 28) {
    const watched = { watched: "watched", assumed: "taken as watched" }[item.status];
    const text = watched ? `${watched} ${item.subject}` : isDeleted(item) ? `not ${item.label || "an action"}` : item.label;
    pen.clip();
    pen.font = watched ? "11px system-ui, sans-serif" : "600 12px system-ui, sans-serif";
    pen.fillStyle = isMark(item) ? DARK : isDeleted(item) ? GREY : "#fff";
    pen.fillText(text, Math.max(left, 0) + 7, top + tall / 2 + 1);
  }
  pen.restore();
}

function drawPoint(pen, item, { left, top, tall }, colour, isChosen) {
  const [middle, radius] = [top + tall / 2, Math.min(tall / 2, 8)];
  pen.save();
  pen.beginPath();
  for (const [dx, dy] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) pen.lineTo(left + dx * radius, middle + dy * radius);
  pen.closePath();
  paint(pen, item, colour, isChosen);
  pen.restore();
}

/** Time that couldn't be read, or that belongs to the blind sample. */
function drawNotice(pen, { kind, text }, left, right, height) {
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, right - left, height - WATCHED_LANE);
  pen.fillStyle = `${NOTICE_COLOURS[kind]}26`;
  pen.fill();
  pen.clip();
  pen.font = "600 11px system-ui, sans-serif";
  const [textLeft, textWidth] = [Math.max(left, 0), pen.measureText(text).width + 10];
  pen.fillStyle = NOTICE_COLOURS[kind];
  pen.fillRect(left, RULER - 3, right - left, 2);
  pen.fillRect(textLeft, 0, textWidth, RULER - 2);
  pen.fillStyle = DARK;
  pen.fillText(text, textLeft + 5, RULER / 2);
  pen.restore();
}
