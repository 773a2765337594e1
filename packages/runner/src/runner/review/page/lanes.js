// The timeline's lanes: one for each subject, and a further one for each set of labels that overlap the others.

import { inside, spanOf, union } from "page/intervals.js";
import { groupBy, isDeleted, isPoint, isWatched } from "page/items.js";

/** A label keeps to one lane, and shares it only with labels that it never overlaps. Points have their own. */
function lanesOfSubject(subject, items) {
  const lanes = [];
  for (const [label, events] of groupBy(items.filter((item) => !isPoint(item)), (item) => item.label)) {
    const time = union(events.filter((event) => !isDeleted(event)).map(spanOf));
    let lane = lanes.find((one) => time.every(([start, end]) => !inside(start, end, one.time).length));
    if (!lane) lanes.push((lane = { subject, labels: [], items: [], time: [] }));
    lane.labels.push(label);
    lane.items = lane.items.concat(events);
    lane.time = union([...lane.time, ...time]);
  }
  const points = items.filter(isPoint);
  if (!lanes.length) lanes.push({ subject, labels: [], items: [] });
  return points.length ? [...lanes, { subject, labels: [], items: points }] : lanes;
}

/** Each lane is { subject, items }. */
export function lanesOf(items, subjects) {
  const bySubject = groupBy(items.filter((item) => !isWatched(item)), (item) => item.subject);
  const shown = bySubject.has("") || !subjects.length ? ["", ...subjects] : subjects;
  return shown.flatMap((subject) => lanesOfSubject(subject, bySubject.get(subject) ?? []));
}
