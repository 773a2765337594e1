// The app's store: the server, which has each step on disk before it answers.

import { userError } from "page/editor.js";

const STOPPED = "the app isn't running. Start runner annotate again, and open the address that it prints";

export class Remote {
  /** `onNews(news)` is called with what the server knows, after its steps and guesses have gone into `work`. */
  constructor(work, onNews) {
    Object.assign(this, { work, onNews, revision: work.data.revision });
  }

  /** The address of something of this rater's. */
  address(path) {
    return `${path}?rater=${encodeURIComponent(this.work.data.rater)}`;
  }

  /** Rejects with an error whose message can follow a colon. */
  async call(name, body = {}) {
    return this.#fetch(this.address(name), { method: "POST", body: JSON.stringify(body) });
  }

  packedFrames(video) {
    return this.#fetch(`videos/${video}/frames`);
  }

  async append(step) {
    const steps = this.work.stepCount;
    try {
      await this.call("step", { steps, step });
    } catch (error) {
      await this.catchUp().catch(() => {});
      throw userError(`That wasn't done: ${error.message}.`);
    }
    this.work.apply(step);
  }

  /** Ask for what other tabs and the model have done. Give the answer to `take`. */
  async news(video) {
    const steps = this.work.stepCount;
    return { after: steps, ...await this.call("news", { steps, revision: this.revision, video }) };
  }

  take(news) {
    const steps = news.steps.slice(this.work.stepCount - news.after); // this tab's own may have come meanwhile
    if (news.revision < this.revision) return;
    steps.forEach((step) => this.work.apply(step));
    this.work.setGuesses(news.guesses);
    const hasChanged = steps.length > 0 || news.revision > this.revision;
    this.revision = news.revision;
    this.onNews(news, hasChanged);
  }

  async catchUp() {
    this.take(await this.news());
  }

  async #fetch(address, options) {
    const answer = await fetch(address, options).catch(() => null);
    if (!answer || answer.status === 403) throw userError(STOPPED);
    if (!answer.ok) throw userError(await answer.text());
    return answer.json();
  }
}
