// The video: which one is loaded, where it stands, and playing one event over and over.

import { Frames } from "page/frames.js";
import { toMillisecond } from "page/items.js";
import { banner, byId, clamp } from "page/looks.js";

const LEAD = 0.5; // seconds shown before and after an event
const SPEEDS = [0.1, 0.25, 0.5, 1, 1.5, 2, 4, 8];
const LENGTH_TOLERANCE = 1; // seconds; a file whose length is further off is another video
const REST = 2; // refreshes of the screen between two frames of a standing video

export class Player {
  #wanted = 0; // the stated time, while the video stands
  #attempt = 0; // which of the video's sources is being tried
  #nextRefresh = 0;
  isBehind = false; // whether the video has yet to be sent to the stated time

  /** `packedFrames(index)` gives a video's frame times. `onTime` is called whenever the time may have changed. */
  constructor(videos, packedFrames, onTime) {
    Object.assign(this, { videos, packedFrames, onTime, video: byId("video"), index: null, loop: null, playing: false });
    const on = (name, listener) => this.video.addEventListener(name, listener);
    on("loadedmetadata", () => this.#loaded());
    on("error", () => this.#load(this.#attempt + 1));
    on("ended", () => this.playing && this.video.ended && (this.loop ? this.repeat(this.loop) : this.stopAt(this.duration)));
    on("click", () => this.toggle());
  }

  /** The start of the frame on screen while the video plays, and otherwise the time that it was sent to. */
  get time() {
    return this.playing && this.isLoaded ? this.frames.start(this.frames.at(this.video.currentTime)) : this.#wanted;
  }

  get duration() {
    return this.videos[this.index].duration ?? 0;
  }

  /** Show a video. `ready` is a promise that its frames' times are known. */
  open(index) {
    if (index === this.index) return;
    Object.assign(this, { index, frames: null, loop: null, playing: false });
    this.#wanted = 0;
    this.reload();
  }

  /** Load the open video again, as when it has become ready. */
  reload() {
    const { index } = this;
    const { sources, duration } = this.videos[index];
    this.isLoaded = false;
    this.#unload();
    this.#say(sources.length ? "" : this.videos[index].problem);
    banner("video");
    if (!sources.length) return;
    const ready = (this.ready = this.packedFrames(index).then((packed) => Frames.unpack(packed, duration)).then(
      (frames) => {
        if (this.ready !== ready || this.index !== index) return;
        this.frames = frames;
        this.#load(0);
      },
      (error) => this.#say(error.message),
    ));
  }

  /** Go to a time, and stop repeating. */
  seek(time) {
    this.loop = null;
    this.#wanted = clamp(toMillisecond(time), 0, this.duration);
    if (this.video.error && this.frames) this.#load(0); // a damaged stretch shouldn't cost the rest of the video
    else if (!this.isBehind) this.#catchUp();
    this.onTime();
  }

  stopAt(time) {
    this.#setPlaying(false);
    this.seek(time);
  }

  stop() {
    if (this.playing) this.stopAt(this.time);
  }

  async step(frames) {
    await this.ready;
    if (this.frames) this.stopAt(this.frames.step(this.time, frames));
  }

  repeat(item) {
    this.open(item.video);
    const isInVideo = item.start < this.duration;
    this.seek(item.start - LEAD);
    this.loop = isInVideo ? item : null;
    this.#setPlaying(isInVideo);
  }

  toggle() {
    if (this.playing) return this.stop();
    if (this.time >= this.duration) this.seek(0);
    this.loop = null;
    this.#setPlaying(true);
  }

  /** Go some steps up or down the speeds. */
  changeSpeed(steps) {
    const speed = SPEEDS[clamp(SPEEDS.indexOf(this.video.defaultPlaybackRate) + steps, 0, SPEEDS.length - 1)];
    this.video.playbackRate = this.video.defaultPlaybackRate = speed;
    byId("speed").textContent = `${speed}×`;
  }

  toggleSound() {
    this.video.muted = !this.video.muted;
    byId("sound").textContent = this.video.muted ? "Sound off" : "Sound on";
  }

  /** Send the video to the stated time. One that stands rests first: of two frames in one refresh, Chromium may go on showing the first. */
  #catchUp(rested = 0) {
    cancelAnimationFrame(this.#nextRefresh);
    this.isBehind = this.isLoaded && !this.playing && rested < REST;
    if (this.isBehind) this.#nextRefresh = requestAnimationFrame(() => this.#catchUp(this.video.seeking ? 0 : rested + 1));
    else if (this.isLoaded) this.video.currentTime = this.frames.middle(this.#wanted);
  }

  #setPlaying(playing) {
    this.playing = playing;
    if (playing && this.isBehind) this.#catchUp();
    if (!playing) this.video.pause();
    else if (this.isLoaded) this.video.play().catch(() => {}); // it is rejected if the video is paused before it starts
    this.#tick();
  }

  #say(problem) {
    Object.assign(byId("trouble"), { hidden: !problem, textContent: problem });
  }

  #load(attempt) {
    const { sources, path, whenMissing } = this.videos[this.index];
    this.#wanted = this.time;
    this.#attempt = attempt;
    this.isLoaded = false;
    this.#say(attempt < sources.length ? "" : `${path} ${whenMissing}`);
    if (attempt < sources.length) this.video.src = sources[attempt];
    else if (!this.video.error) this.#unload();
  }

  #unload() {
    this.video.removeAttribute("src");
    this.video.load();
  }

  /** A page on disk can't read a file's bytes, so the length is all that tells one video from another. */
  #loaded() {
    const { name, path, sources } = this.videos[this.index];
    if (Math.abs(this.video.duration - this.duration) > LENGTH_TOLERANCE) return this.#load(this.#attempt + 1);
    if (this.#attempt && this.#attempt === sources.length - 1) {
      banner("video", `${path} is gone, so the page plays the ${name} near it, which has the same length. Check that it is the same video.`);
    }
    this.video.currentTime = this.frames.middle(this.#wanted);
    this.isLoaded = true;
    this.#setPlaying(this.playing);
  }

  #tick() {
    cancelAnimationFrame(this.request);
    byId("play").classList.toggle("playing", this.playing);
    if (this.playing && this.loop && this.time > this.loop.end + LEAD) return this.repeat(this.loop);
    this.onTime();
    if (this.playing) this.request = requestAnimationFrame(() => this.#tick());
  }
}
