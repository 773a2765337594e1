// Which of the model's guesses are left under a person's work. This is the rule of runner/annotations/overlaying.py,
// which the offline page can't call. A test holds the two to the same answers.

import { contains, inside, outside, spanOf, total, union } from "page/intervals.js";
import { byTime, groupBy, isDeleted, isMark, isPoint, openItem } from "page/items.js";

const SAME_POINT = 1; // seconds within which a marked point and a guessed one are one event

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
    const lasting = group.filter((guess) => !isPoint(guess) && !inside(guess.start, guess.end, corrected).length);
    return [...pointsLeft(group.filter(isPoint), same, looked), ...lasting.flatMap((guess) => piecesLeft(guess, seen))];
  });
}

/** The parts of a guess outside `seen` that are at least as long as all that was cut off. */
function piecesLeft(guess, seen) {
  const cut = total(inside(guess.start, guess.end, seen));
  if (!cut) return [guess];
  const pieces = outside(guess.start, guess.end, seen).filter(([start, end]) => end - start - cut > -5e-7);
  return pieces.map(([start, end]) => openItem({ ...guess, start, end, cycles: null }));
}

/** The points that lie outside `looked`, less the nearest one to each point among `marks`. */
function pointsLeft(points, marks, looked) {
  const deleted = new Set(looked.filter(isPoint).map((span) => span.start));
  const left = points.filter((point) => !deleted.has(point.start));
  for (const mark of marks.filter(isPoint)) {
    const distance = (point) => Math.abs(point.start - mark.start);
    const nearest = left.reduce((best, point) => (distance(point) < distance(best) ? point : best), left[0]);
    if (nearest && distance(nearest) <= SAME_POINT) left.splice(left.indexOf(nearest), 1);
  }
  const watched = union(looked.map(spanOf));
  return left.filter((point) => !contains(watched, point.start));
}
