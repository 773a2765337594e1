// Which of the model's guesses are left under a person's work. This is the rule of runner/annotations/overlaying.py,
// which the offline page can't call. A test holds the two to the same answers.

import { contains, inside, outside, spanOf, total, union } from "page/intervals.js";
import { byTime, groupBy, isDeleted, isMark, isPoint, openItem } from "page/items.js";

const SAME_POINT = 1; // seconds within which a marked point and a guessed one are one event
const DELETED_POINT = 0.3; // the same, for a deleted point

export const pairOf = (one, other) => JSON.stringify([one, other].sort());

/** The pairs of labels that one subject shows at once: over half of some event lies in the other label. */
export function concurrentLabels(events) {
  const pairs = new Set();
  for (const all of groupBy(events.filter((event) => !isPoint(event)), (event) => event.subject).values()) {
    const own = overlapping(all);
    for (const [label, group] of groupBy(own, (event) => event.label)) {
      const time = union(group.map(spanOf));
      for (const { start, end, label: other } of own) {
        if (other !== label && total(inside(start, end, time)) > (end - start) / 2) pairs.add(pairOf(label, other));
      }
    }
  }
  return pairs;
}

/** The events that overlap another, which are few. */
function overlapping(events) {
  let reached = -Infinity;
  return events.sort(byTime).filter((event, index) => {
    const overlapsEarlier = event.start < reached;
    reached = Math.max(reached, event.end);
    return overlapsEarlier || events[index + 1]?.start < event.end;
  });
}

/** What is left of one video's `guesses` beside `work`: a person's marks, deleted events and watched time. */
export function guessesLeft(guesses, work, concurrentGuesses = concurrentLabels(guesses)) {
  if (!work.length) return guesses;
  const marks = work.filter(isMark);
  const spans = work.filter((item) => isDeleted(item) || item.status === "watched");
  const together = new Set([...concurrentLabels(marks), ...concurrentGuesses]);
  const groups = groupBy(guesses, (guess) => `${guess.subject}\n${guess.label}`);
  return [...groups.values()].flatMap((group) => {
    const { subject, label } = group[0];
    const looked = spans.filter((span) => ["", subject].includes(span.subject) && ["", label].includes(span.label));
    const isOfSubject = (mark) => mark.subject === subject || !mark.subject || !subject;
    const rivals = marks.filter((mark) => isOfSubject(mark) && !together.has(pairOf(mark.label, label)));
    const same = rivals.filter((mark) => mark.label === label);
    const corrected = union(same.filter((mark) => mark.status === "corrected").map(spanOf));
    const seen = union([...looked, ...rivals].map(spanOf));
    const lasting = group.filter((guess) => !isPoint(guess) && !isCorrected(guess, corrected));
    return [...pointsLeft(group.filter(isPoint), same, looked), ...lasting.flatMap((guess) => piecesLeft(guess, seen))];
  });
}

/** Whether a guess has been given other ends. A neighbour that only grazes the correction is another event. */
function isCorrected(guess, corrected) {
  return corrected.some(([start, end]) => {
    const shared = Math.min(end, guess.end) - Math.max(start, guess.start);
    return 2 * shared >= Math.min(end - start, guess.end - guess.start);
  });
}

/** The parts of a guess outside `seen` that are at least as long as all that was cut off. */
function piecesLeft(guess, seen) {
  const cut = total(inside(guess.start, guess.end, seen));
  if (!cut) return [guess];
  const pieces = outside(guess.start, guess.end, seen).filter(([start, end]) => end - start - cut > -5e-7);
  return pieces.map(([start, end]) => openItem({ ...guess, start, end, cycles: null }));
}

/** The points that lie outside `looked`, less the nearest one to each deleted or marked point. */
function pointsLeft(points, marks, looked) {
  const deleted = new Set(looked.filter(isPoint).map((span) => span.start));
  const left = points.filter((point) => !deleted.has(point.start));
  const guessed = new Set(points.map((point) => point.start));
  const said = [
    ...[...deleted].filter((time) => !guessed.has(time)).map((time) => [time, DELETED_POINT]),
    ...marks.filter(isPoint).map((mark) => [mark.start, SAME_POINT]),
  ];
  for (const [time, reach] of said) {
    const distance = (point) => Math.abs(point.start - time);
    const nearest = left.reduce((best, point) => (distance(point) < distance(best) ? point : best), left[0]);
    if (nearest && distance(nearest) <= reach) left.splice(left.indexOf(nearest), 1);
  }
  const watched = union(looked.map(spanOf));
  return left.filter((point) => !contains(watched, point.start));
}
