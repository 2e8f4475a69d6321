// Spectrograms with boxes on them, and audio playback.

import { createElement, extractBox, fetchJson, memoizeRequests, postRequest } from "./page.js";

const BOX_MARGIN_S = 0.04; // equal to BOX_MARGIN_S in media.py
const audioContext = new AudioContext();
let source = null;
let playbackId = 0;

export const fetchView = memoizeRequests((request) => fetchJson("spectrogram", request));
export const fetchAudio = memoizeRequests(
  async (request) => audioContext.decodeAudioData(await (await postRequest("playback", request)).arrayBuffer()),
  12,
);

export function stopPlayback() {
  playbackId += 1;
  source?.stop();
  source = null;
}

export const isPlaying = () => source !== null;

const formatPercent = (fraction) => `${100 * fraction}%`;

export class Spectrogram {
  constructor(view) {
    this.view = view;
    this.playhead = createElement("div", { className: "playhead", hidden: true });
    const image = view.image_url && createElement("img", { src: view.image_url, alt: "Spectrogram", draggable: false });
    this.plot = createElement("div", { className: "plot" }, image, this.playhead);
    this.element = createElement(
      "figure",
      {},
      this.plot,
      view.audio_error && createElement("p", { className: "audio-error" }, view.audio_error),
    );
  }

  getTimeFraction = (time_s) => (time_s - this.view.from_s) / (this.view.to_s - this.view.from_s);

  getCoordinates(event) {
    const { left, top, width, height } = this.plot.getBoundingClientRect();
    const clampFraction = (fraction) => Math.min(1, Math.max(0, fraction));
    const { from_s, to_s, top_hz } = this.view;
    return {
      time_s: from_s + clampFraction((event.clientX - left) / width) * (to_s - from_s),
      hz: (1 - clampFraction((event.clientY - top) / height)) * top_hz,
    };
  }

  addBox(box, className = "", text = "") {
    const element = createElement("div", { className: `box ${className}` }, text && createElement("span", {}, text));
    this.positionBox(element, box);
    this.plot.append(element);
    return element;
  }

  positionBox(element, box) {
    Object.assign(element.style, {
      left: formatPercent(Math.max(0, this.getTimeFraction(box.start_s))),
      right: formatPercent(Math.max(0, 1 - this.getTimeFraction(box.end_s))),
      bottom: formatPercent(box.low_hz / this.view.top_hz),
      top: formatPercent(Math.max(0, 1 - box.high_hz / this.view.top_hz)),
    });
  }

  addAxes() {
    const { from_s, to_s, top_hz } = this.view;
    const step_hz = top_hz > 6000 ? 2000 : top_hz > 2500 ? 1000 : 500;
    const scale = createElement("div", { className: "scale" });
    for (let hz = step_hz; hz < top_hz * 0.97; hz += step_hz) {
      scale.appendChild(createElement("span", {}, `${hz / 1000} kHz`)).style.bottom = formatPercent(hz / top_hz);
    }
    for (let second = Math.floor(from_s) + 1; second < to_s - 0.1; second += 1) {
      this.plot.appendChild(createElement("span", { className: "tick" }, `${second} s`)).style.left = formatPercent(
        this.getTimeFraction(second),
      );
    }
    this.element.classList.add("with-axes");
    this.element.prepend(scale);
    return this;
  }

  // `request` is a box with `length_s`. Without `only_box`, it plays from `from_s` for `duration_s`.
  async playAudio(request, { from_s = this.view.from_s, duration_s, onMove } = {}) {
    if (this.view.audio_error) return;
    stopPlayback();
    const requestedId = playbackId;
    const buffer = await fetchAudio(request);
    // Browsers block audio until the user has interacted with the page.
    if (requestedId !== playbackId || navigator.userActivation?.hasBeenActive === false) return;
    audioContext.resume();
    const first_s = Math.max(this.view.from_s, request.only_box ? request.start_s - BOX_MARGIN_S : from_s);
    const node = new AudioBufferSourceNode(audioContext, { buffer });
    node.connect(audioContext.destination);
    node.start(0, request.only_box ? 0 : first_s - this.view.from_s, duration_s);
    node.onended = () => source === node && (source = null);
    source = node;
    const started_s = audioContext.currentTime;
    const updatePlayhead = () => {
      this.playhead.hidden = source !== node;
      if (this.playhead.hidden) return;
      const fraction = this.getTimeFraction(first_s + audioContext.currentTime - started_s);
      this.playhead.style.left = formatPercent(Math.min(1, fraction));
      onMove?.(fraction);
      requestAnimationFrame(updatePlayhead);
    };
    updatePlayhead();
  }
}

// One event in its context.
export class EventView extends Spectrogram {
  static async loadView(box, length_s, is_small = false) {
    const loaded = new EventView(await fetchView({ ...extractBox(box), event_id: box.event_id, length_s, is_small }));
    loaded.request = { ...extractBox(box), length_s };
    loaded.addBox(box);
    loaded.plot.onclick = (event) => loaded.playAudio(loaded.request, { from_s: loaded.getCoordinates(event).time_s });
    return loaded;
  }

  playClip = () => this.playAudio(this.request);
  playBox = () => this.playAudio({ ...this.request, only_box: true });

  playWithMargin() {
    const { start_s, end_s } = this.request;
    return this.playAudio(this.request, { from_s: start_s - 0.5, duration_s: end_s - start_s + 1.7 });
  }
}
