// Shows the names and data of znodes, so that no character in them is invisible or can reorder the
// text around it.

import { el } from "./dom.js";

const invisible = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]`;
const inName = new RegExp(`((?:${invisible}|^ | $)+)`, "u");
const inData = new RegExp(String.raw`((?:(?![\n\t])${invisible})+)`, "u");

const hex = (n, digits) => n.toString(16).padStart(digits, "0");
const escape = (character) => `U+${hex(character.codePointAt(0), 4).toUpperCase()}`;

function marked(text, pattern) {
  const shown = el("bdi");
  text.split(pattern).forEach((part, i) => shown.append(i % 2 ? el("mark", "", [...part].map(escape).join(" ")) : part));
  shown.dir = "ltr";
  return shown;
}

// name shortens a long name in the middle, because sequential names differ only in their last digits.
export function name(text) {
  const end = 150;
  if (text.length <= 3 * end) return marked(text, inName);
  const cut = el("mark", "", `… ${text.length - 2 * end} more …`);
  return el("span", "", marked(text.slice(0, end), inName), cut, marked(text.slice(-end), inName));
}

// identities gives each a line, since a client chooses its name, which must not pass for two.
export const identities = (list) => (list?.length ? el("div", "", ...list.map((identity) => el("div", "", name(identity)))) : "–");

// spelt is name for places that take no elements, such as the tab's title. The two marks around it keep a name
// in a script that runs from right to left from changing places with its neighbours.
export function spelt(text) {
  const end = 40;
  const short = text.length <= 3 * end ? text : `${text.slice(0, end)}…${text.slice(-end)}`;
  const parts = short.split(inName).map((part, i) => (i % 2 ? `[${[...part].map(escape).join(" ")}]` : part));
  return /[^\0-\u058f…]/.test(parts.join("")) ? `\u2066${parts.join("")}\u2069` : parts.join("");
}

// fileName names the download of a znode. It keeps only what is harmless in a file's name on any system, and
// the suffix is never the znode's own, so that no one who can write a znode chooses the program that opens it.
export function fileName(path, suffix) {
  const kept = path.slice(1).replace(/[^\p{L}\p{N}._-]|\p{Default_Ignorable_Code_Point}/gu, "_");
  return `${[...kept].slice(-60).join("").replace(/^[.-]/, "_") || "root"}.${suffix}`;
}

export const fromBase64 = (text) => Uint8Array.from(atob(text ?? ""), (character) => character.charCodeAt(0));

export function isText(data) {
  try {
    return !new TextDecoder("utf-8", { fatal: true }).decode(data).includes("\0");
  } catch {
    return false;
  }
}

// asText decodes a range of data. It moves both ends of the range to the start of a character.
export function asText(data, from, to) {
  const start = (i) => [i, i + 1, i + 2, i + 3].find((j) => (data[j] & 0xc0) !== 0x80) ?? i;
  const part = data.subarray(from && start(from), start(to));
  return marked(new TextDecoder("utf-8", { ignoreBOM: true }).decode(part), inData);
}

export function asHex(data, from, to) {
  const lines = [];
  for (let at = from; at < to; at += 16) {
    const row = [...data.subarray(at, at + 16)];
    const ascii = row.map((b) => (b >= 0x20 && b < 0x7f ? String.fromCharCode(b) : "."));
    lines.push(`${hex(at, 8)}  ${row.map((b) => hex(b, 2)).join(" ").padEnd(47)}  ${ascii.join("")}`);
  }
  return lines.join("\n");
}
