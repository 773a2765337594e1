// The work as a CSV of events, which every command reads.

import { isGuess } from "page/items.js";

const COLUMNS = ["path", "start", "end", "label", "probability", "status"];
const IF_FILLED = ["subject", "rater", "cycles", "model", "error", "video_duration", "video_bytes"];

/** A user's text as a cell. What a spreadsheet would run as a formula gets a leading quote. */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  const safe = /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\t|\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** The model's name and its probability hold only for an event that is as the model found it. */
function rowOf(item) {
  return isGuess(item) || item.status === "accepted" ? item : { ...item, probability: null, model: "" };
}

/** Paths are absolute, so the file can be put anywhere. */
export function csvText(work) {
  const rows = work.data.videos.flatMap(({ path, duration, bytes, rows: fixed = [] }, video) => (
    [...work.inVideo(video).items.map(rowOf), ...fixed].map((row) => ({ ...row, path, video_duration: duration, video_bytes: bytes }))
  ));
  const columns = [...COLUMNS, ...IF_FILLED.filter((column) => rows.some((row) => cell(row[column]) !== ""))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  return `\ufeff${lines.map((line) => `${line.join(",")}\n`).join("")}`; // the byte order mark makes Excel read UTF-8
}

export function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.click();
}
