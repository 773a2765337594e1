// Questions to the user. Each gives a promise of the answer, which is null if they cancel.

import { button, byId, dot, element } from "page/looks.js";

const LONGEST_NAME = 100; // characters

/** A name without what differs between spellings of it, as in runner/annotations/text.py. */
function loosely(name) {
  const words = name.normalize("NFKC").toUpperCase().toLowerCase().replace(/[_\s]+/g, " ").trim();
  return words.replace(/\.+$/, "") || words;
}

/** What two spellings of one label share. Codes of one or two letters keep their case: r is not R. */
const keyOf = (label) => ([...label].length <= 2 ? label : loosely(label));

/** The `names` that hold what was typed, best first. Last comes the text itself, unless it spells one of them. */
export function matchingNames(text, names) {
  const typed = text.normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ").trim().slice(0, LONGEST_NAME);
  const wanted = loosely(typed);
  const rank = (name) => (name === typed ? -2 : keyOf(name) === keyOf(typed) ? -1 : loosely(name).indexOf(wanted));
  const found = names.filter((name) => loosely(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
  return !typed || found.some((name) => rank(name) < 0) ? found : [...found, typed];
}

/** Show a dialog. `fill` is given the function that closes it with an answer. */
function answerOf(dialog, fill) {
  return new Promise((resolve) => {
    const answer = (value) => {
      dialog.close();
      document.activeElement.blur(); // so that Enter and Space are the page's keys again
      resolve(value);
    };
    dialog.onkeydown = (key) => {
      if (key.key === "Escape" || (key.key === "Enter" && key.repeat)) key.preventDefault();
      if (key.key === "Escape") answer(null);
      key.stopPropagation();
    };
    dialog.onclose = () => dialog.open || resolve(null);
    dialog.querySelector(".cancel").onclick = () => answer(null);
    fill(answer);
    dialog.showModal();
  });
}

/** `choices` is { answer: the button's text }. Enter picks the first. */
export function ask(question, choices) {
  return answerOf(byId("question"), (answer) => {
    byId("asked").textContent = question;
    const buttons = Object.entries(choices).map(([value, text]) => button(text, () => answer(value)));
    buttons[0].classList.add("due");
    byId("choices").replaceChildren(...buttons);
  });
}

/** One of `names` or a new one, by typing or by a click. With `coloured`, they are labels. */
export function pickName(prompt, names, { coloured = false, none = "" } = {}) {
  const input = byId("name");
  return answerOf(byId("naming"), (answer) => {
    const matches = () => matchingNames(input.value, names);
    const choice = (name, place) => element(
      place ? "button" : "button.chosen",
      { type: "button", onclick: () => answer(name) },
      coloured ? dot(name, names) : "",
      element("span.cut", {}, name),
      names.includes(name) ? "" : element("span.dim", {}, "new"),
      place ? "" : element("kbd", {}, "Enter"),
    );
    input.oninput = () => byId("matches").replaceChildren(...matches().map(choice), none && button(none, () => answer("")));
    byId("naming").onsubmit = (submit) => {
      submit.preventDefault();
      if (matches().length) answer(matches()[0]);
    };
    byId("prompt").textContent = prompt;
    input.value = "";
    input.oninput();
  });
}

/** Show a dialog that only tells something. */
export const show = (id) => answerOf(byId(id), () => {});
