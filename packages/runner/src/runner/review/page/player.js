// The video: which one is loaded, where it stands, and playing one event over and over.

const LEAD = 0.5; // seconds shown before and after an event
const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4, 8];

class Player {
  /** `onTime` is called whenever the time may have changed. */
  constructor(videos, onTime) {
    Object.assign(this, { videos, onTime, video: byId("video"), index: null, loop: null, wanted: 0 });
    const on = (name, listener) => this.video.addEventListener(name, listener);
    on("loadedmetadata", () => {
      this.video.currentTime = this.wanted;
      this.loaded = true; // readyState rises earlier, while the video still stands at 0
    });
    on("error", () => this.#load(this.attempt + 1));
    on("play", () => this.#tick());
    on("pause", () => this.#tick());
    on("ended", () => this.loop && this.repeat(this.loop));
    on("click", () => this.toggle());
  }

  get time() {
    return this.loaded ? this.video.currentTime : this.wanted;
  }

  get duration() {
    return this.videos[this.index].duration;
  }

  open(index) {
    if (index === this.index) return;
    this.index = index;
    this.#load(0);
  }

  /** Go to a time, and stop repeating. */
  seek(time) {
    this.loop = null;
    this.wanted = clamp(time, 0, this.duration);
    if (this.video.error) this.#load(0); // a damaged stretch shouldn't cost the rest of the video
    else if (this.loaded) this.video.currentTime = this.wanted;
    this.onTime();
  }

  stopAt(time) {
    this.video.pause();
    this.seek(time);
  }

  repeat(event) {
    this.open(event.video);
    this.seek(event.start - LEAD);
    if (event.start >= this.duration) return this.video.pause();
    this.loop = event;
    this.#play();
  }

  toggle() {
    this.loop = null;
    if (this.video.paused) this.#play();
    else this.video.pause();
  }

  /** Go some steps up or down the speeds, and with `around` from the fastest to the slowest. */
  changeSpeed(steps, around = false) {
    const next = SPEEDS.indexOf(this.video.playbackRate) + steps;
    const speed = SPEEDS[around ? next % SPEEDS.length : clamp(next, 0, SPEEDS.length - 1)];
    this.video.playbackRate = this.video.defaultPlaybackRate = speed;
    byId("speed").textContent = `${speed}×`;
  }

  toggleSound() {
    this.video.muted = !this.video.muted;
    byId("sound").textContent = this.video.muted ? "Sound off" : "Sound on";
  }

  #play() {
    this.video.play().catch(() => {}); // it is rejected when the next event is chosen before it starts
  }

  #load(attempt) {
    const { sources, path } = this.videos[this.index];
    const trouble = byId("trouble");
    Object.assign(this, { attempt, loaded: false });
    trouble.hidden = attempt < sources.length;
    trouble.textContent = `${path} has moved, or this browser can't play this part. Run runner review again, with --copy.`;
    if (!trouble.hidden) return;
    this.video.src = sources[attempt];
    if (attempt && this.loop) this.#play();
  }

  #tick() {
    cancelAnimationFrame(this.frame);
    byId("play").classList.toggle("playing", !this.video.paused);
    if (this.loop && this.time > this.loop.end + LEAD) this.repeat(this.loop);
    this.onTime();
    if (!this.video.paused) this.frame = requestAnimationFrame(() => this.#tick());
  }
}
