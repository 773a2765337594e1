// Colours, times and elements, as all parts of the page show them.

import { isOpen, isWatched } from "page/items.js";

// Light enough for dark text. Neighbours in the list differ in hue and in lightness.
const PALETTE = [
  "#6cb4ff", "#ffa657", "#63d297", "#ff7f96", "#c09cff", "#f2dd63", "#5ad6dc", "#f79fe0",
  "#b3d86b", "#d9a982", "#8f9cff", "#c4f2df", "#ff8a65", "#d8d8e8", "#c7b43c",
];
export const GREY = "#8b92a1";
const UNSURE = 0.6; // a probability below this is shown as a warning

export const byId = (id) => document.getElementById(id);
export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
export const percent = (share) => `${Math.round(share * 100)}%`;

export function colourOf(label, labels) {
  const index = labels.indexOf(label);
  return index < 0 ? GREY : PALETTE[index] ?? `hsl(${index * 137.5} 65% 72%)`;
}

/** 75.3 -> "1:15.3", and 3675 with no decimals -> "1:01:15". */
export function clockTime(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function timesOf({ start, end }) {
  return start === end ? `at ${clockTime(start, 2)}` : `${clockTime(start, 2)} – ${clockTime(end, 2)}`;
}

/** An element such as "span.dim.cut". Strings among its children are text, never markup. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { colour, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), { className: classes.join(" ") }, rest);
  if (colour) made.style.setProperty("--colour", colour);
  made.append(...children);
  return made;
}

export const button = (text, onclick, selector = "button") => element(selector, { type: "button", onclick }, text);
export const dot = (label, labels) => element("i.dot", { colour: colourOf(label, labels) });

/** Replace what `box` shows, unless nothing has changed: a click under way, and the focus, are not lost. */
export function refill(box, children) {
  const html = children.map((child) => child.outerHTML ?? child).join("");
  if (box.filledWith === html) return;
  const buttons = () => [...box.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  box.filledWith = html;
  box.replaceChildren(...children);
  buttons()[focused]?.focus();
}

/** Fill a menu with [text, value] pairs. It keeps its choice, if that is still there. */
export function fillMenu(menu, choices) {
  const chosen = menu.value;
  refill(menu, choices.map(([text, value]) => new Option(text, value)));
  if (choices.some(([, value]) => String(value) === chosen)) menu.value = chosen;
}

/** An event's status once it is checked, and until then its probability. */
export function verdict(item) {
  if (!isOpen(item)) return element("span.verdict", {}, isWatched(item) ? "" : item.status || "marked");
  if (item.probability == null) return element("span.verdict.open", {}, "unchecked");
  const kind = item.probability < UNSURE ? "doubtful" : "open";
  return element(`span.verdict.${kind}`, { title: "How sure the model is" }, percent(item.probability));
}

/** A message over the video, which fades unless it `stays`. */
export function toast(message, stays = false) {
  const box = byId("toast");
  box.textContent = message;
  box.getAnimations().forEach((animation) => animation.cancel());
  const frames = [{ opacity: 1 }, { opacity: 1, offset: 0.85 }, { opacity: Number(stays) }];
  if (message) box.animate(frames, { duration: 1500 + 40 * message.length, fill: "forwards" });
}

/** A warning across the top of the page. It replaces the one of the same `topic`; with no message, it goes. */
export function banner(topic, message, ...buttons) {
  [...byId("banners").children].find((one) => one.topic === topic)?.remove();
  const close = button("Close", () => banner(topic), "button.quiet");
  const text = element("span.gap", {}, message);
  if (message) byId("banners").append(element("div.bar", { role: "alert", topic }, text, ...buttons, close));
}
