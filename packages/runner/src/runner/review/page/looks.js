// Colours, times and elements, as all parts of the page show them.

// Light enough for dark text. Neighbours in the list differ in hue and in lightness.
const PALETTE = [
  "#6cb4ff", "#ffa657", "#63d297", "#ff7f96", "#c09cff", "#f2dd63",
  "#5ad6dc", "#f79fe0", "#b3d86b", "#d9a982", "#a9b8ff", "#a8ecd0",
];
const GREY = "#8b92a1";

const byId = (id) => document.getElementById(id);
const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const nameOf = (event) => event.label || "no action";

function colourOf(label, labels) {
  const index = labels.indexOf(label);
  return index < 0 ? GREY : PALETTE[index] ?? `hsl(${index * 137.5} 65% 72%)`;
}

/** 75.3 -> "1:15.3", and 3675 with no decimals -> "1:01:15". */
function clockTime(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** An element such as "span.dim.cut". Strings among its children are text, never markup. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { colour, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), { className: classes.join(" ") }, rest);
  if (colour) made.style.setProperty("--colour", colour);
  made.append(...children);
  return made;
}

/** An event's status once it is checked, and until then its probability. */
function verdict(event) {
  if (isChecked(event)) return element("span.verdict", {}, event.status);
  if (event.probability === null) return element("span");
  const kind = event.probability < 0.6 ? "doubtful" : "open";
  return element(`span.verdict.${kind}`, { title: "Probability" }, `${Math.round(event.probability * 100)}%`);
}

/** A message over the video, which fades unless it `stays`. */
function toast(message, stays = false) {
  const box = byId("toast");
  box.textContent = message;
  box.getAnimations().forEach((animation) => animation.cancel());
  const frames = [{ opacity: 1 }, { opacity: 1, offset: 0.85 }, { opacity: Number(stays) }];
  if (message) box.animate(frames, { duration: 1200 + 30 * message.length, fill: "forwards" });
}
