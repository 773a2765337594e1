// The page that `runner annotate` serves. Beside editing, it teaches, suggests and exports.

import { ask, pickName } from "page/dialogs.js";
import * as edits from "page/edits.js";
import { spanOf, union } from "page/intervals.js";
import { isDeleted, isEvent, isMark, isWatched } from "page/items.js";
import { banner, button, byId, element, percent, toast } from "page/looks.js";
import { Remote } from "page/remote.js";
import { listSample, showResults } from "page/results.js";
import { Suggested } from "page/suggested.js";
import { start } from "page/view.js";
import { Work } from "page/work.js";

const POLL = 700; // milliseconds between two requests for news
const MARGIN = 30; // seconds around a mark that may be taken as watched, as in runner/annotations/unmarked.py
const CLIP_MARGIN = 2; // seconds shown around the chosen event in a clip

const data = JSON.parse(byId("data").textContent);
const work = new Work(data);
const remote = new Remote(work, showNews);
let model = {}; // what the server says of the teaching
let waitingFor = ""; // the slow call that is under way

/** Make a call that takes seconds. Editing goes on meanwhile, and `then` gets the answer. */
function slowly(activity, name, body, then) {
  if (waitingFor) return toast(`Still busy: ${waitingFor}`);
  waitingFor = activity;
  showActivity();
  remote.call(name, body)
    .then((answer) => editor.perform(() => then(answer)), (error) => banner("failure", `${activity} failed: ${error.message}.`))
    .finally(() => {
      waitingFor = "";
      showActivity();
    });
}

function showActivity() {
  const text = model.searching || (waitingFor ? `${waitingFor}…` : model.activity ?? "");
  Object.assign(byId("activity"), { textContent: text, title: text });
}

/** The model can't learn what no action looks like from marks alone. Gives false if the user cancels. */
async function offerBackground(own) {
  if (own.some((item) => isWatched(item) || isDeleted(item))) return true;
  const answer = await ask(
    "The model also needs time in which nothing happens, and no time is marked as watched yet. Mark some with W, or:",
    { margins: `Take the ${MARGIN} s around each mark as watched` },
  );
  const changes = data.videos.flatMap(({ duration }, video) => {
    const around = work.ownIn(video).map(spanOf).map(([from, to]) => [Math.max(from - MARGIN, 0), Math.min(to + MARGIN, duration ?? to)]);
    return union(around).flatMap(([from, to]) => edits.add(video, from, to, "", "", "assumed"));
  });
  return answer && editor.change(null, changes, "Took the time around the marks as watched");
}

function exportFiles(bins) {
  const minutes = element("input", { type: "number", min: 0, step: "any", value: bins ? bins / 60 : "", placeholder: "none", size: 5 });
  const { chosen } = editor;
  const { from, to } = editor.view.timeline;
  const part = chosen ? { start: Math.max(chosen.start - CLIP_MARGIN, 0), end: chosen.end + CLIP_MARGIN } : { start: from, end: to };
  const clip = () => slowly("Making the clip", "clip", { video: editor.player.index, ...part }, (parts) => showResults("Clip", parts, remote));
  const controls = element(
    "div.bar.controls", {},
    element("label", {}, "Time bins, in minutes: ", minutes),
    button("Export again", () => exportFiles(minutes.valueAsNumber * 60 || null)),
    element("span.gap"),
    button(`Make a clip of the ${chosen ? "chosen event" : "visible time"}`, clip),
  );
  slowly("Exporting", "export", { bins }, (parts) => showResults("Export", parts, remote, controls));
}

const appActions = () => ({
  async teach() {
    const own = data.videos.flatMap((_, video) => work.ownIn(video));
    if (!own.some(isMark)) return toast("Mark an example first");
    if (!(await offerBackground(own))) return;
    await remote.call("teach");
    await remote.catchUp();
  },
  similar() {
    const { chosen } = editor;
    if (!chosen || !isEvent(chosen)) return toast("Choose an event first");
    slowly("Looking for more like it", "similar", chosen, (rows) => suggested.show(`Like that ${chosen.label}`, rows));
  },
  search() {
    editor.view.panels.open("suggested");
    byId("query").select();
    byId("query").focus();
  },
  suggestions: () => suggested.show(),
  drawSample: () => remote.call("sample").then(() => remote.catchUp()),
  agreement: () => slowly("Comparing", "agreement", {}, (parts) => showResults("Agreement on the blind sample", parts, remote)),
  export: () => exportFiles(null),
  async rater() {
    const text = await pickName("Who is marking? Each rater has marks and a model of their own", model.raters);
    if (text) location.search = `rater=${encodeURIComponent(await remote.call("rater", { text }))}`;
  },
});

export const editor = start(work, remote, appActions);
const suggested = new Suggested(editor);
const { panels } = editor.view;

panels.fillers.check = () => listSample(editor, (video, from, to) => editor.perform(() => (
  editor.change(null, edits.add(video, from, to, "", "", "watched"), "Scored that stretch")
)));
panels.scoreOf = (label, marks) => {
  const score = model.trust?.labels[label];
  if (score === undefined) return element("span.verdict.open", {}, marks && model.trust ? "not taught yet" : "");
  const text = score.f1 === null ? "too few to judge" : `F1 ${percent(score.f1)}${score.needsMore ? ", needs more" : ""}`;
  return element(score.needsMore ? "span.verdict.doubtful" : "span.verdict", {}, text);
};

function showNews(news, hasChanged) {
  const { player } = editor;
  const [before, open] = [model, JSON.stringify(data.videos[player.index])];
  const videosDiffer = JSON.stringify(data.videos) !== JSON.stringify(news.videos);
  const [couldPlay, hadLength] = [data.videos[player.index].sources.length, player.duration];
  model = news.model;
  news.videos.forEach((video, index) => Object.assign(data.videos[index], video));
  work.addLabels(news.labels);
  if (news.suggestions) suggested.advise(news.suggestions);
  if (!couldPlay && open !== JSON.stringify(data.videos[player.index])) player.reload();
  if (model.problem !== before.problem) banner("model", model.problem);
  if (before.isTeaching && !model.isTeaching && !model.problem) {
    toast("Taught. “Suggested” lists what to check next.");
    if (panels.shown === "events") panels.open("suggested");
  }
  byId("teach").disabled = model.isTeaching;
  Object.assign(byId("trust"), { hidden: false, textContent: model.trust?.text ?? "Teach, to see how well each label is found." });
  showActivity();
  if (hasChanged || videosDiffer) editor.refresh();
  if (!hadLength && player.duration) editor.chosen ? editor.watch(editor.chosen) : editor.view.timeline.frame(0, 30);
}

async function poll() {
  try {
    const news = await remote.news(editor.player.index);
    await editor.perform(() => remote.take(news));
    banner("server");
  } catch (error) {
    banner("server", `Nothing can be changed: ${error.message}. All that showed as done is saved.`);
  }
  setTimeout(poll, POLL);
}

byId("rater").textContent = data.rater;
byId("search").onsubmit = (submit) => {
  submit.preventDefault();
  const text = byId("query").value.trim();
  document.activeElement.blur();
  const found = (rows) => suggested.show(`Best matches for “${text}”`, rows.map((row) => ({ ...row, query: text })));
  if (text) slowly("Searching", "search", { text }, found);
};
showNews(data, true);
poll();
