// The app's results: the blind sample, the agreement on it, and the files for a paper.

import { show } from "page/dialogs.js";
import { outside, spanOf, total, union } from "page/intervals.js";
import { button, byId, clockTime, element, refill } from "page/looks.js";

const SLACK = 0.5; // seconds of a stretch that may be left unwatched, as in runner/review/sample.py

export function listSample(editor, finish) {
  const stretches = editor.videos.flatMap(({ sample }, video) => sample.map((span) => [video, ...span]));
  const rows = stretches.map(([video, start, end]) => {
    const watched = union(editor.work.ownIn(video).filter((item) => item.status === "watched" && !item.subject).map(spanOf));
    const isScored = total(outside(start, end, watched)) <= SLACK;
    const isOpen = !isScored && editor.stretch === `${video} ${start}`;
    const open = () => {
      editor.stretch = `${video} ${start}`;
      editor.openVideo(video, start, end);
    };
    return [
      element(
        isOpen ? "button.entry.current" : "button.entry", { onclick: open },
        element("b.cut", {}, editor.videos[video].name),
        element(isScored ? "span.verdict" : "span.verdict.doubtful", {}, isScored ? "scored" : "to score"),
        element("span.dim", {}, `${clockTime(start, 0)} – ${clockTime(end, 0)}`),
      ),
      isOpen ? button("I have marked everything in it", () => finish(video, start, end), "button.due.finish") : "",
    ];
  });
  refill(byId("sample-list"), rows.flat());
  byId("draw-sample").textContent = stretches.length ? "Draw more" : "Draw a sample";
  byId("show-agreement").disabled = !stretches.length;
}

/** Show `parts`, as the server gives them: each has a `heading`, and any of a `text`, a `table`, an `image` and `files`. */
export function showResults(title, parts, remote, ...controls) {
  const address = (name) => `${remote.address(`exported/${encodeURIComponent(name)}`)}&at=${Date.now()}`;
  const row = (cells, place) => element("tr", {}, ...cells.map((cell) => element(place ? "td" : "th", {}, cell)));
  const file = ([name, meaning]) => element("li", {}, element("a", { href: address(name) }, name), element("span.remark", {}, ` ${meaning}`));
  byId("results-title").textContent = title;
  byId("results-body").replaceChildren(...controls, ...parts.flatMap(({ heading, text, table, image, files }) => [
    heading && element("h3", {}, heading),
    text && element("p", {}, text),
    table && element("table", {}, ...table.map(row)),
    files && element("ul", {}, ...files.map(file)),
    image && element("img", { src: address(image), alt: image }),
  ].filter(Boolean)));
  if (!byId("results").open) show("results");
}
