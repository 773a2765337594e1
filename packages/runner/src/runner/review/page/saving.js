// Keeping corrections in the browser, and saving them as a CSV.

const STORAGE_PREFIX = "fewmotion-review:";

/** A user's text as a cell. What a spreadsheet would run as a formula gets a leading quote. */
function csvCell(text) {
  const safe = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\t|\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** The parts of a deleted event that no other event covers: those alone are known to show no action. */
function uncovered(deleted, events) {
  const over = events.filter((other) => (
    other.video === deleted.video && other.start < deleted.end && other.end > deleted.start && !isDeleted(other)
  ));
  return over.reduce(
    (parts, other) => parts.flatMap((part) => outside(part, other).map(([start, end]) => ({ ...part, start, end }))),
    [{ ...deleted, label: "" }],
  );
}

/** A row for each event, and one for each video with none. `paths` are absolute, so it can be put anywhere. */
function csvText(events, paths) {
  const rows = events.flatMap((event) => (isDeleted(event) ? uncovered(event, events) : event)).map((event) => {
    const probability = ["unreviewed", "accepted"].includes(event.status) ? event.probability : null;
    return [csvCell(paths[event.video]), event.start, event.end, csvCell(event.label), probability, event.status];
  });
  const listed = new Set(events.map((event) => event.video));
  const empty = paths.filter((_, video) => !listed.has(video)).map((path) => [csvCell(path), "", "", "", "", ""]);
  // The byte order mark makes Excel read UTF-8.
  return `\ufeffpath,start,end,label,probability,status\n${[...rows, ...empty].map((row) => `${row.join(",")}\n`).join("")}`;
}

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.click();
}

/** The browser's record of one set of events. It holds only the changes, so it stays small. */
class Memory {
  constructor(data) {
    this.key = STORAGE_PREFIX + data.id;
    this.paths = data.videos.map((video) => video.path);
    this.works = true;
  }

  read(key = this.key) {
    return this.#attempt(() => JSON.parse(localStorage.getItem(key)));
  }

  write(events, state) {
    const record = { ...state, changes: [...events.changes], paths: this.paths, page: location.pathname };
    this.#attempt(() => localStorage.setItem(this.key, JSON.stringify(record)));
  }

  /** Corrections that were made to an earlier page in this place, and never saved: [key, record]. */
  orphans() {
    const keys = this.#attempt(() => Object.keys(localStorage)) ?? [];
    return keys
      .filter((key) => key.startsWith(STORAGE_PREFIX) && key !== this.key)
      .map((key) => [key, this.read(key)])
      .filter(([, record]) => record?.page === location.pathname && record.unsaved && record.changes.length);
  }

  forget(key) {
    this.#attempt(() => localStorage.removeItem(key));
  }

  /** Storage may be switched off or full. The page then says so, and works on. */
  #attempt(action) {
    try {
      return action();
    } catch {
      this.works = false;
      return null;
    }
  }
}
