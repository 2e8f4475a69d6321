// A dialog that finds a species by prefixes of the words in its names.

import { createElement, getElement } from "./page.js";

const MAX_OPTIONS = 8;
const splitWords = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replaceAll("grey", "gray")
    .replace(/['’]/g, "")
    .split(/[\s_-]+/)
    .filter(Boolean);
let names = [];

// `synonyms` are the species' names in other taxonomies.
function createEntry([name, common_name, ...synonyms]) {
  const spellings = [name, common_name, ...synonyms].map(splitWords);
  return { name, common_name, synonyms, spellings, words: spellings.flat() };
}

export function setNames(rows) {
  names = rows.map(createEntry);
}

export const getCommonName = (name) => names.find((entry) => entry.name === name)?.common_name ?? name;

// The most recently used name is suggested first.
export function promoteName(name) {
  const entry = names.find((other) => other.name === name) ?? createEntry([name, name]);
  names = [entry, ...names.filter((other) => other !== entry)];
}

const hasPrefixes = (words, prefixes) => prefixes.every((prefix) => words.some((word) => word.startsWith(prefix)));

// Return the synonym that explains a match which BirdNET's own names do not.
function findSynonym({ name, common_name, synonyms = [] }, text) {
  const isMatch = (spelling) => hasPrefixes(splitWords(spelling), splitWords(text));
  return isMatch(`${common_name} ${name}`) ? undefined : synonyms.find(isMatch);
}

function findOptions(text, suggested) {
  const prefixes = splitWords(text);
  const matches = names.filter(({ words }) => hasPrefixes(words, prefixes));
  // BirdNET's own names come first among the spellings, so a class precedes those that are lumped into it.
  const getExactIndex = ({ spellings }) => spellings.findIndex((words) => words.join() === prefixes.join());
  const preferred = matches
    .filter((entry) => (prefixes.length ? getExactIndex(entry) >= 0 : entry.name === suggested))
    .sort((a, b) => getExactIndex(a) - getExactIndex(b));
  const known = matches.length ? [...new Set([...preferred, ...matches])] : findMisspelt(prefixes);
  const verbatim = prefixes.length && !preferred.length ? [{ name: text.trim(), common_name: `“${text.trim()}” as typed` }] : [];
  return { options: [...known.slice(0, MAX_OPTIONS), ...verbatim], isUnknown: !matches.length };
}

// Return the names in which each of `typedWords` is a prefix or a near miss. The survey's species come first.
function findMisspelt(typedWords) {
  const isSimilar = (typed, word) => word.startsWith(typed) || countEdits(typed, word) <= Math.floor(typed.length / 4);
  return names.filter(({ words }) => typedWords.every((typed) => words.some((word) => isSimilar(typed, word))));
}

// The optimal string alignment distance, in which swapping two adjacent letters is one edit.
function countEdits(a, b) {
  if (Math.abs(a.length - b.length) > 2) return Infinity;
  const rows = [[...Array(b.length + 1).keys()]];
  for (let i = 1; i <= a.length; i += 1) {
    rows[i] = [i];
    for (let j = 1; j <= b.length; j += 1) {
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const substitution = rows[i - 1][j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1);
      rows[i][j] = Math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, substitution, isSwap ? rows[i - 2][j - 2] + 1 : Infinity);
    }
  }
  return rows[a.length][b.length];
}

// Resolve to the label text, or to null if the reviewer cancels.
export function pickName(question, suggested) {
  const [dialog, input] = [getElement("picker"), getElement("picker-text")];
  let options, selectedIndex, isUnknown;
  return new Promise((resolve) => {
    const selectOption = (option) => {
      const callType = input.value.split(",").slice(1).join(",").trim();
      resolve(callType ? `${option.name}, ${callType}` : option.name);
      dialog.close();
      input.blur();
    };
    const renderOptions = () => {
      const items = options.map((option, index) =>
        createElement(
          "li",
          { className: index === selectedIndex ? "current" : "", onclick: () => selectOption(option) },
          [option.common_name, findSynonym(option, input.value.split(",")[0])].filter(Boolean).join(" = "),
          option.words && option.name !== option.common_name && createElement("i", {}, option.name),
        ),
      );
      getElement("picker-names").replaceChildren(...items);
    };
    const askToConfirm = () => {
      const question = options.length > 1 ? `Did you mean ${options[0].common_name}?` : "Add it as a new name?";
      getElement("picker-doubt").textContent = `That is not a known name. ${question} Press Enter again if so.`;
    };
    input.oninput = () => {
      ({ options, isUnknown } = findOptions(input.value.split(",")[0], suggested));
      selectedIndex = 0;
      getElement("picker-doubt").textContent = "";
      renderOptions();
    };
    input.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step && event.key !== "Enter") return;
      event.preventDefault();
      if (step) selectedIndex = (selectedIndex + step + options.length) % options.length;
      else if (event.repeat) return;
      else if (isUnknown && !selectedIndex && !getElement("picker-doubt").textContent) askToConfirm();
      else selectOption(options[selectedIndex]);
      renderOptions();
    };
    dialog.oncancel = () => {
      input.blur();
      resolve(null);
    };
    getElement("picker-question").textContent = question;
    input.value = "";
    input.oninput();
    dialog.showModal();
  });
}
