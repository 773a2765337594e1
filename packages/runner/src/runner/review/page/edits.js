// Every way to change the work. Each function only works out the changes, [[id, item or null], ...], of which the
// first is the one that was asked for. Nothing happens until they have been stored.

import { outside, spanOf } from "page/intervals.js";
import {
  isDeleted, isEvent, isGuess, isMark, isOpen, isPoint, isWatched, newId, overlaps, toMillisecond,
} from "page/items.js";
import { concurrentLabels, pairOf } from "page/overlay.js";

const put = (item) => [item.id, item];

/** The status of an item whose times, label or subject have changed. */
function editedStatus(item) {
  return item.status === "added" || isDeleted(item) || isWatched(item) ? item.status : "corrected";
}

/** `item` with other `fields`. A guess stays as it is, under a new item of the person's. */
function changed(item, fields) {
  const { query, reason, isGuess: _, ...own } = item; // these say why a stretch was suggested
  const made = { ...own, id: isOpen(item) ? newId() : item.id, ...fields };
  return made.start === item.start && made.end === item.end ? made : { ...made, cycles: null };
}

export function add(video, start, end, label, subject, status = "added") {
  return [put({ id: newId(), video, start: toMillisecond(start), end: toMillisecond(end), label, subject, status })];
}

export function accept(item) {
  if (isMark(item) || isWatched(item)) return [];
  return [put(changed(item, { status: item.was ?? "accepted", was: undefined }))];
}

/** A rejected event stays, as time that is known not to show it: a model may have been taught from the file that
 * had it. What was added in this page just goes. */
export function remove(work, item) {
  if (isDeleted(item)) return [];
  const isNew = item.status === "added" && !work.data.marks.some((mark) => mark.id === item.id);
  if (isNew || isWatched(item)) return [[item.id, null]];
  return [put(changed(item, { status: "deleted", was: isMark(item) ? item.status : undefined }))];
}

/** Give an event another label or subject. */
export function reassign(item, fields) {
  if (Object.entries(fields).every(([key, value]) => item[key] === value)) return accept(item);
  const status = isDeleted(item) ? "corrected" : editedStatus(item);
  return [put(changed(item, { ...fields, status, was: undefined }))];
}

export function trim(item, start, end) {
  return [put(changed(item, { start: toMillisecond(start), end: toMillisecond(end), status: editedStatus(item) }))];
}

export function split(item, time) {
  const [[, first]] = trim(item, item.start, time);
  return [put({ ...first, id: newId(), start: first.end, end: item.end }), put(first)];
}

export function join(item, other) {
  const joined = trim(item, Math.min(item.start, other.start), Math.max(item.end, other.end));
  return isOpen(other) ? joined : [...joined, [other.id, null]];
}

/** The person's items in a video once `changes` are made. */
function ownAfter(work, video, changes) {
  const own = new Map([...work.ownIn(video).map(put), ...changes]);
  return [...own.values()].filter(Boolean);
}

/** The changes, and a rejection of `source` if the guess under it would otherwise come back. */
export function covering(work, source, changes) {
  const fromModel = isOpen(source) || ["accepted", "corrected"].includes(source.status);
  if (!fromModel || !changes.length) return changes;
  const own = ownAfter(work, source.video, changes);
  const before = new Set(work.inVideo(source.video).items.map((item) => item.id));
  const left = isOpen(source)
    ? work.leftIn(source.video, own, [source])
    : work.leftIn(source.video, own).filter((guess) => !before.has(guess.id) && guess.label === source.label);
  return [...changes, ...left.filter((guess) => guess.label).map((guess) => put(changed(guess, { status: "deleted" })))];
}

/** The marks that `changes` to `source` newly run into: those of the same subject, unless the labels go together. */
export function neighboursHit(work, source, changes) {
  const [[, item]] = changes;
  if (!item || !isMark(item) || isPoint(item)) return [];
  const touched = new Set(changes.map(([one]) => one));
  const hit = work.ownIn(item.video).filter((other) => (
    isMark(other) && !isPoint(other) && !touched.has(other.id) && other.subject === item.subject
    && overlaps(other, item) && !(source && isEvent(source) && overlaps(other, source) && other.label !== item.label)
  ));
  if (!hit.length) return hit;
  const together = new Set(work.data.videos.flatMap((_, video) => [...concurrentLabels(work.ownIn(video).filter(isMark))]));
  return hit.filter((other) => !together.has(pairOf(other.label, item.label)));
}

/** The changes that cut `item`'s time out of a neighbour: it is shortened, split or removed. */
export function givingWay(neighbour, item) {
  const pieces = outside(neighbour.start, neighbour.end, [spanOf(item)]).map(([start, end]) => trim(neighbour, start, end)[0][1]);
  return [[neighbour.id, pieces[0] ?? null], ...pieces.slice(1).map((piece) => put({ ...piece, id: newId() }))];
}

/** The guesses, other than `source`, of which nothing would be left after `changes`. */
export function guessesLost(work, source, changes) {
  const item = changes[0][1];
  if (!item) return [];
  const left = work.leftIn(item.video, ownAfter(work, item.video, changes));
  const kept = new Set(left.map((guess) => guess.id));
  const hasPiece = (guess) => left.some((one) => one.label === guess.label && one.subject === guess.subject && overlaps(one, guess));
  return work.inVideo(item.video).items.filter((one) => isGuess(one) && one.id !== source?.id && !kept.has(one.id) && !hasPiece(one));
}
