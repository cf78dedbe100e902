// Helpers for every part of the page. Text enters the document only as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export const link = (href, ...children) => Object.assign(el("a", "", ...children), { href });

// update sets an element's children. It keeps the nodes that have not changed, so that a selection and
// the focus survive a poll.
export function update(parent, ...children) {
  const fresh = [...el("div", "", ...children).childNodes];
  fresh.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode())) update(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

export function notice(element, text) {
  update(element, text);
  element.hidden = !text;
}

// exactIDs keeps ids as text, because an id has 64 bits and a JavaScript number only 53.
const exactIDs = (key, value, context) => (key === "id" && typeof value === "number" ? context?.source ?? `${value}` : value);

// ask fetches JSON from the server. The error that it throws has a status if the server answered at
// all.
export async function ask(url, timeoutMs, body) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs), ...post });
  if (response.ok) return JSON.parse(await response.text(), exactIDs);
  // The server's own refusals are plain text, and are shown. A proxy's error page is not.
  const plain = response.headers.get("Content-Type")?.startsWith("text/plain") && (await response.text()).trim();
  throw Object.assign(new Error(plain || `HTTP status ${response.status}`), { status: response.status });
}

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export const whole = new Intl.NumberFormat("en").format;
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
export const rounded = (n) => (n >= 100 ? whole(Math.round(n)) : significant(n));
export const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

export function millis(ms) {
  if (ms >= 1000) return `${rounded(ms / 1000)} s`;
  return ms >= 1 || ms === 0 ? `${rounded(ms)} ms` : `${rounded(ms * 1000)} µs`;
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${rounded(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms) {
  const s = Math.floor(ms / 1000), m = Math.floor(s / 60), h = Math.floor(m / 60);
  if (h >= 24) return `${Math.floor(h / 24)} d ${h % 24} h`;
  if (h > 0) return `${h} h ${m % 60} min`;
  return m > 0 ? `${m} min ${s % 60} s` : `${s} s`;
}
