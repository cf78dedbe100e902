// Writes numbers, times and sentences.

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

export const whole = new Intl.NumberFormat("en").format;
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
export const rounded = (n) => (n >= 100 ? whole(Math.round(n)) : significant(n));
export const plural = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
export const dated = (time) => new Date(time).toLocaleString("sv"); // Swedish writes a date as ISO 8601 does.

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
