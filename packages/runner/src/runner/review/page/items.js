// An item is anything on the timeline: { id, video, start, end, label, subject, status, probability }.
// Items are never altered: an edit puts a new one under the same id. The status says what an item is:
//
//   accepted, corrected, added, ""   a mark: an event that a person made or checked ("" if made elsewhere)
//   deleted                          an event that a person rejected
//   watched, assumed                 time in which whatever isn't marked didn't happen
//   unreviewed                       a guess of the model's
//   suggested                        a stretch that is worth a look, and counts for nothing until it is accepted

const MARKS = new Set(["accepted", "corrected", "added", ""]);

export const isMark = (item) => MARKS.has(item.status);
export const isDeleted = (item) => item.status === "deleted";
export const isWatched = (item) => item.status === "watched" || item.status === "assumed";
export const isGuess = (item) => item.status === "unreviewed";
export const isOpen = (item) => isGuess(item) || item.status === "suggested";
export const isEvent = (item) => isMark(item) || isGuess(item);
export const isPoint = (item) => item.start === item.end;
export const overlaps = (a, b) => a.start < b.end && b.start < a.end;
export const byTime = (a, b) => a.start - b.start || a.end - b.end;
export const toMillisecond = (seconds) => Math.round(seconds * 1000) / 1000;
export const nameOf = (item) => (isWatched(item) ? "watched" : item.label || "no action");

export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** Complete a new item that nobody has checked. Its id follows from its place, so it is the same whenever it is made. */
export function openItem(item) {
  item.id = `${item.status} ${item.video} ${item.start} ${item.end} ${item.subject} ${item.label}`;
  return item;
}

/** A guess, from a row as runner/annotations/items.py writes it. */
export function guessOf(video, [start, end, label, subject, probability, cycles = null, model = ""]) {
  return openItem({ id: "", video, start, end, label, subject, probability, cycles, model, status: "unreviewed" });
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
