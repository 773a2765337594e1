// Sets of time, as sorted lists of [start, end] that neither overlap nor touch.

export const spanOf = (item) => [item.start, item.end];
export const total = (time) => time.reduce((sum, [start, end]) => sum + end - start, 0);

/** The time that any of `intervals` covers: [[3, 5], [0, 1], [1, 2]] -> [[0, 2], [3, 5]]. */
export function union(intervals) {
  const joined = [];
  for (const [start, end] of intervals.toSorted((a, b) => a[0] - b[0] || a[1] - b[1])) {
    const last = joined.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else if (start < end) joined.push([start, end]);
  }
  return joined;
}

/** The first index of a sorted list at which `test` holds, or the list's length. */
export function firstWhere(list, test) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The parts of one interval that the set `time` covers. */
export function inside(start, end, time) {
  const parts = [];
  for (let index = firstWhere(time, (one) => one[1] > start); time[index]?.[0] < end; index++) {
    parts.push([Math.max(start, time[index][0]), Math.min(end, time[index][1])]);
  }
  return parts;
}

/** The parts of one interval that the set `time` doesn't cover. */
export function outside(start, end, time) {
  const covered = inside(start, end, time);
  const starts = [start, ...covered.map((part) => part[1])];
  return starts.map((from, index) => [from, covered[index]?.[0] ?? end]).filter(([from, to]) => from < to);
}

/** Whether `moment` is in the set. An interval holds its start, but not its end. */
export const contains = (time, moment) => time[firstWhere(time, (one) => one[1] > moment)]?.[0] <= moment;
