// The page that `runner review` writes: it opens from disk, keeps the work in the browser, and saves it as a CSV.

import { csvText, download } from "page/csv.js";
import { ask } from "page/dialogs.js";
import { isGuess } from "page/items.js";
import { banner, button, byId, counted, toast } from "page/looks.js";
import { BrowserStore } from "page/storage.js";
import { start } from "page/view.js";
import { Work } from "page/work.js";

const data = JSON.parse(byId("data").textContent);
const work = new Work(data);
const store = new BrowserStore(work);
let stepsAtDownload = 0;

/** A page can't tell whether a download was cancelled, so it never says "saved", and forgets nothing. */
function offer(name, text) {
  download(name, text);
  toast(`Your browser was asked to download ${name}. Check that it did.`);
}

export const editor = start(work, store, () => ({
  save() {
    offer(data.saveAs, csvText(work));
    stepsAtDownload = work.stepCount;
    editor.view.render();
  },
  async startAgain() {
    byId("help").close();
    const original = new Map(data.marks.map((mark) => [mark.id, mark]));
    const ids = new Set([...work.items.filter((item) => !isGuess(item)).map((item) => item.id), ...original.keys()]);
    const changes = [...ids].filter((id) => work.ownItem(id) !== original.get(id)).map((id) => [id, original.get(id) ?? null]);
    if (!changes.length || !(await ask("Drop all the corrections made in this page? Undo brings them back.", { drop: "Drop them" }))) return;
    await editor.commit({ kind: "edit", what: "Started again", changes }, "Started again");
    editor.view.panels.relist();
  },
}));

editor.view.onRender = () => {
  byId("save").classList.toggle("due", work.stepCount > stepsAtDownload);
  if (!store.keepsAll) banner("storage", "This browser can't keep your corrections, so save the CSV before you close the page.");
};
editor.view.render();
if (store.formerPlace) {
  banner("moved", `You made corrections while this page was at ${store.formerPlace}, and this browser keeps them under that path. `
    + "To get them, put the folder back there, open the page, and save the CSV.");
}
addEventListener("storage", () => editor.perform(() => store.catchUp() && editor.refresh()));
addEventListener("beforeunload", (leaving) => store.keepsAll || leaving.preventDefault());

/** What a person did, in a form that is the same in any page of the same videos. */
function factsOf(some) {
  const fileOf = (item) => some.data.videos[item.video].path.split(/[/\\]/).pop();
  return some.items.filter((item) => !isGuess(item)).map((item) => JSON.stringify([fileOf(item), item.start, item.end, item.label, item.subject, item.status]));
}

const inThisPage = new Set(factsOf(work));
store.earlierWork().forEach((earlier, place) => {
  const had = new Set(earlier.work.stepCount ? factsOf(new Work(earlier.work.data)) : []);
  const missing = factsOf(earlier.work).filter((fact) => !inThisPage.has(fact) && !had.has(fact)).length;
  if (!missing) return;
  const discard = async () => {
    if (!(await ask(`Discard ${counted(missing, "correction")} for good?`, { discard: "Discard" }))) return;
    earlier.forget();
    banner(place);
  };
  banner(
    place,
    `The page that was here before has ${counted(missing, "correction")} that this one lacks.`,
    button("Save as CSV", () => offer("earlier-corrections.csv", csvText(earlier.work))),
    button("Discard…", discard),
  );
});
