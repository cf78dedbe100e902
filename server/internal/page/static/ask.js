// Asks the server, and tells its own refusals from the answers of a proxy and from silence.

import { sentence } from "./format.js";

// A Failure has a sentence as its message, and one of these kinds:
//   "refused"    The server has said no, and would say so again.
//   "not ready"  The server cannot answer yet.
//   "proxy"      Something else has answered in the server's place.
//   "no answer"  Nothing has answered.
class Failure extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

// exactIDs keeps the ids of servers as text, because an id has 64 bits and a JavaScript number only 53.
const exactIDs = (key, value, context) =>
  (["id", "leader", "server", "member"].includes(key) && typeof value === "number" ? context?.source ?? `${value}` : value);

function decode(text) {
  try {
    return JSON.parse(text, exactIDs);
  } catch {
    return undefined;
  }
}

// ask returns the server's answer, or throws a Failure. A body makes it a POST.
export async function ask(route, timeoutMs, body, cancel) {
  const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), cancel].filter(Boolean));
  let response, text;
  try {
    response = await fetch(`page/${route}`, { signal, ...(body && { method: "POST", body: JSON.stringify(body) }) });
    text = await response.text();
  } catch {
    throw new Failure("no answer", "The server does not answer.");
  }
  // The status proves nothing: a proxy may answer 503 in plain text, or 200 with a form for logging in.
  const { answer, refusal } = decode(text) ?? {};
  if (refusal) throw new Failure(response.status === 503 ? "not ready" : "refused", sentence(refusal));
  if (answer === undefined) {
    throw new Failure("proxy", `The server cannot be reached: a proxy answers in its place, with HTTP status ${response.status}.`);
  }
  return answer;
}
