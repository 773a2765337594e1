// What each key and button does, in the app and in the offline page alike.

import { ask, pickName, show } from "page/dialogs.js";
import * as edits from "page/edits.js";
import { isDeleted, isEvent, isOpen, isPoint, isWatched, nameOf, overlaps, toMillisecond } from "page/items.js";
import { clamp, clockTime, timesOf, toast } from "page/looks.js";

const NEAR = 2; // seconds; joining across a longer gap asks first

export function editingActions(editor) {
  const { work, player } = editor;
  const onChosen = (action) => () => (editor.chosen ? action(editor.chosen, player.time) : toast("Choose an event first, or start a new one"));

  function askLabel() {
    player.stop();
    return pickName("Type a label's first letters, or a new one", work.labels, { coloured: true });
  }

  async function decide(item, changes, what) {
    if (!(await editor.change(item, changes, what))) return;
    const next = editor.view.queue.nextOpen();
    if (next) editor.watch(next);
    else if (isOpen(item)) toast(`${what}. That was the last one in this list.`);
  }

  function trim(item, start, end) {
    if (!isPoint(item) && toMillisecond(end) <= toMillisecond(start)) return toast("An event must start before it ends");
    if (!item.label && isOpen(item)) return toast("Give it a label first");
    return editor.change(item, edits.trim(item, start, end), `Moved ${nameOf(item)} to ${timesOf({ start, end })}`);
  }

  /** Add an event, or with a `subject` of null, watched time. A label that isn't given is asked for. */
  async function add(start, end, subject, label) {
    if (!player.duration) return toast("This video can't be marked until it plays");
    if (subject === null) {
      const whose = await watchedSubject();
      const what = `Marked ${timesOf({ start, end })} as watched`;
      return whose !== null && editor.change(null, edits.add(player.index, start, end, "", whose, "watched"), what);
    }
    label ??= await askLabel();
    editor.subject = subject;
    return label && editor.change(null, edits.add(player.index, start, end, label, subject), `Added ${label}`);
  }

  async function watchedSubject() {
    if (work.subjectsIn(player.index).length < 2 || !editor.subject) return "";
    const answer = await ask("Whose actions have you marked in that time?", { all: "Everyone's", one: `Only those of ${editor.subject}` });
    return answer && (answer === "all" ? "" : editor.subject);
  }

  async function finishMarking(label) {
    const [start, end] = editor.marked;
    if (start === end) return toast("Go to the end first. Esc cancels.", true);
    if (!editor.marking.isWatched) label ??= await askLabel();
    if (label === null) return;
    const { isWatched: isTime } = editor.marking;
    if (await add(start, end, isTime ? null : editor.subject, label)) editor.marking = null;
    editor.view.render();
  }

  function toggleMarking(isTime, hint) {
    if (editor.marking) return finishMarking();
    editor.marking = { from: player.time, isWatched: isTime };
    player.loop = null;
    editor.choose(null);
    toast(hint, true);
  }

  function giveLabel(label) {
    const { chosen, marking } = editor;
    if (!label || marking?.isWatched) return;
    if (marking) return finishMarking(label);
    if (!chosen || isWatched(chosen)) return toast("Choose an event first, or start a new one");
    return editor.change(chosen, edits.reassign(chosen, { label }), `Labelled ${label}`);
  }

  /** Join with the nearest event of the same label and subject; of two as near, that on the playhead's side. */
  async function join(item, time) {
    const gap = (other) => Math.max(other.start - item.end, item.start - other.end, 0);
    const distance = (other) => Math.abs(time - (other.start < item.start ? item.start : item.end));
    const isAlike = (other) => isEvent(other) && !isPoint(other) && other.label === item.label && other.subject === item.subject;
    const others = work.inVideo(item.video).items.filter((other) => other.id !== item.id && isAlike(other));
    const [other] = isAlike(item) ? others.sort((a, b) => gap(a) - gap(b) || distance(a) - distance(b)) : [];
    if (!other) return toast(`There is no other ${nameOf(item)} to join it with`);
    const question = `The nearest ${item.label} is ${gap(other).toFixed(1)} s away, at ${clockTime(other.start)}.`;
    if (gap(other) > NEAR && !(await ask(question, { join: "Join them" }))) return;
    await editor.change(item, edits.join(item, other), `Joined two of ${item.label}`);
  }

  /** Undo or redo, and show the place. */
  async function reverse(kind) {
    const step = work.reversal(kind);
    if (!step) return toast(`There is nothing to ${kind}`);
    const [id, item] = step.changes[0];
    const place = item ?? work.ownItem(id);
    await editor.commit(step, `${kind === "undo" ? "Undone" : "Redone"}: ${step.what}`);
    const there = work.inVideo(place.video).items.find((one) => isOpen(one) && (overlaps(one, place) || one.start === place.start));
    if (item ?? there) editor.watch(item ?? there);
    else editor.openVideo(place.video, place.start, place.end);
  }

  /** An action that means `whileMarking` as long as a new stretch is being added. */
  const orMarking = (whileMarking, action) => () => (editor.marking ? whileMarking() : onChosen(action)());
  const restartMarking = () => Object.assign(editor.marking, { from: player.time });
  const otherVideo = (step) => () => editor.openVideo(clamp(player.index + step, 0, editor.videos.length - 1));

  return {
    add,
    trim,
    giveLabel,
    accept: orMarking(finishMarking, async (item) => {
      const label = item.label || isWatched(item) ? item.label : await askLabel();
      if (label !== null) await decide(item, edits.reassign(item, { label }), `Accepted ${label}`);
    }),
    remove: onChosen((item) => {
      if (item.query) return editor.view.dismiss(item);
      const [changes, what] = [edits.remove(work, item), `Deleted ${nameOf(item)}`];
      return changes[0]?.[1] === null ? editor.change(item, changes, what) : decide(item, changes, what);
    }),
    label: orMarking(finishMarking, async () => giveLabel(await askLabel())),
    labelByNumber: (digit) => giveLabel(work.labels[(Number(digit) + 9) % 10]),
    async subject() {
      const known = [...new Set(editor.videos.flatMap((_, video) => work.subjectsIn(video)))];
      const item = editor.chosen;
      const prompt = item ? `Whose ${nameOf(item)} is this? Type a name` : "Whose events will you mark? Type a name";
      const subject = await pickName(prompt, known, { none: "No subject" });
      if (subject === null) return;
      editor.subject = subject;
      if (item && item.subject !== subject) await editor.change(item, edits.reassign(item, { subject }), `Given to ${subject || "no subject"}`);
      editor.view.render();
    },
    startHere: orMarking(restartMarking, (item, time) => trim(item, time, isPoint(item) ? time : item.end)),
    endHere: orMarking(finishMarking, (item, time) => trim(item, isPoint(item) ? time : item.start, time)),
    split: onChosen((item, time) => {
      if (time <= item.start || time >= item.end || !(item.label || isWatched(item))) return toast("Go to a time within the event first");
      return editor.change(item, edits.split(item, time), `Split ${nameOf(item)} in two`);
    }),
    join: onChosen(join),
    mark: () => toggleMarking(false, "A new event starts here. Go to its end, and choose its label. Esc cancels."),
    watched: () => toggleMarking(true, "Watched time starts here. Go to its end, and press W or “End here”. Esc cancels."),
    allWatched: () => add(0, player.duration, null),
    point() {
      editor.stopMarking();
      return add(player.time, player.time, editor.subject);
    },
    cancel: () => (editor.marking ? editor.stopMarking() : editor.choose(null)),
    chooseHere() {
      const { time } = player;
      const here = work.inVideo(player.index).items.filter((item) => item.start - 0.05 <= time && time <= item.end + 0.05);
      here.sort((a, b) => (isWatched(a) || isDeleted(a)) - (isWatched(b) || isDeleted(b)));
      editor.choose(here[(here.indexOf(editor.chosen) + 1) % here.length] ?? null);
    },
    undo: () => reverse("undo"),
    redo: () => reverse("redo"),
    next: () => editor.watch(editor.view.queue.step(1)),
    previous: () => editor.watch(editor.view.queue.step(-1)),
    nextVideo: otherVideo(1),
    previousVideo: otherVideo(-1),
  };
}

export function viewingActions(editor) {
  const { player } = editor;
  return {
    play: () => player.toggle(),
    repeat: () => editor.watch(editor.chosen),
    back: () => player.step(-1),
    forward: () => player.step(1),
    farBack: () => player.stopAt(player.time - 1),
    farForward: () => player.stopAt(player.time + 1),
    toStart: () => player.stopAt(editor.chosen?.start ?? 0),
    toEnd: () => player.stopAt(editor.chosen?.end ?? player.duration),
    slower: () => player.changeSpeed(-1),
    faster: () => player.changeSpeed(1),
    zoomOut: () => editor.view.timeline.zoom(2, player.time),
    zoomIn: () => editor.view.timeline.zoom(0.5, player.time),
    mute: () => player.toggleSound(),
    nextPanel: () => editor.view.panels.next(),
    help: () => void show("help"),
  };
}
