// When each frame of a video is on screen, as fewmotion reads it. Times are whole milliseconds, given in seconds.

import { firstWhere } from "page/intervals.js";

export class Frames {
  /** From the text that runner/review/media.py packs: the steps between the frames' times, deflated. */
  static async unpack(packed, duration) {
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const starts = new Uint32Array(await new Response(inflated).arrayBuffer());
    for (let index = 1; index < starts.length; index++) starts[index] += starts[index - 1];
    return Object.assign(new Frames(), { starts, duration });
  }

  /** The number of the frame that is on screen at `time`. */
  at(time) {
    const millisecond = Math.floor(time * 1000 + 1e-3);
    return Math.max(firstWhere(this.starts, (start) => start > millisecond) - 1, 0);
  }

  /** When a frame appears. The one after the last appears at the video's end. */
  start(frame) {
    return frame < this.starts.length ? this.starts[frame] / 1000 : this.duration;
  }

  /** The time of the frame after the one at `time`, or with `steps` of -1, before it. */
  step(time, steps) {
    const frame = time >= this.duration ? this.starts.length : this.at(time);
    return this.start(steps > 0 ? frame + 1 : this.at(this.start(frame) - 0.001));
  }

  /** Where to send a browser for the frame at `time`: well inside it, since browsers round times either way. */
  middle(time) {
    const frame = this.at(time);
    return this.start(frame) + Math.min((this.start(frame + 1) - this.start(frame)) / 2, 0.015);
  }
}
