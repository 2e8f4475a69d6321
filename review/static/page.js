// Shared by all pages: requests, elements, commands and messages. Text is never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export async function postRequest(endpoint, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${endpoint}`, options).catch(() => {
    throw new Error("The review has stopped, so that was not saved. Start dawnchorus review again, and open its new address.");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ error: "The request failed. The terminal has the details." }));
  throw new Error(failure.error);
}

export const fetchJson = async (endpoint, body) => (await postRequest(endpoint, body)).json();

// Cache the latest maxSize responses, so that prefetched ones are reused. Missing audio is requested again.
export function memoizeRequests(fetchResponse, maxSize = 40) {
  const cache = new Map();
  return (request) => {
    const key = JSON.stringify(request);
    if (!cache.has(key)) {
      cache.set(key, fetchResponse(request));
      cache.get(key).then(
        (response) => response.audio_error && cache.delete(key),
        () => cache.delete(key),
      );
      if (cache.size > maxSize) cache.delete(cache.keys().next().value);
    }
    return cache.get(key);
  };
}

let toastTimer;
export function showToast(text, isError = false) {
  Object.assign(getElement("toast"), { textContent: text, className: isError ? "visible error" : "visible" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (getElement("toast").className = ""), isError ? 12000 : 1800);
}

export const showError = (error) => showToast(error.message, true);

// Ignore an action while another runs: a key pressed before the next sound is displayed must not record its verdict.
export async function runExclusively(action) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    showError(error);
  } finally {
    document.body.ariaBusy = "false";
  }
}

const KEY_SYMBOLS = { " ": "Space", ArrowRight: "→", ArrowLeft: "←", ArrowUp: "↑", ArrowDown: "↓", Delete: "Del" };

// A command is { keys, label, run, className, repeats }. Those with a label get a button that shows their keys.
export function createButtons(commands) {
  return commands
    .filter((command) => command.label)
    .map(({ keys, label, run, className }) => {
      const symbols = keys.filter((key) => key !== "Backspace").map((key) => KEY_SYMBOLS[key] ?? key[0].toUpperCase() + key.slice(1));
      const button = createElement(
        "button",
        { className: className ?? "" },
        label,
        ...symbols.map((symbol) => createElement("kbd", {}, symbol)),
      );
      button.onclick = (event) => {
        if (event.detail) button.blur(); // otherwise Space would activate it again
        if (event.detail <= 1) runExclusively(run); // the second half of a double click would act on the next, unseen item
      };
      return button;
    });
}

export const formatCount = (number, noun, plural = "s") => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : plural}`;

export function formatTime(started, offset_s = 0) {
  if (!started) return "time unknown";
  const time = new Date(Date.parse(`${started.replace(" ", "T")}Z`) + offset_s * 1000);
  return time.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium", timeZone: "UTC" });
}

export function extractBox({ recording_id, channel, start_s, end_s, low_hz, high_hz }) {
  return { recording_id, channel, start_s, end_s, low_hz, high_hz };
}

// Open another page with an argument. An event avoids imports between pages.
export function navigateTo(page, detail) {
  dispatchEvent(new CustomEvent("navigate", { detail: { page, detail } }));
}
