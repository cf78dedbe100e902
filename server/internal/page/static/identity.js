// Holds the credentials, and makes the queries that carry them. Every view that shows what such a query has
// returned must empty itself in onWipe.

import { ask } from "./ask.js";

const timeoutMs = 30_000;

let credentials = []; // They are stored nowhere else, and are gone when the page is closed.
const readers = [], wipers = [], refreshers = [];

export const users = () => credentials.map((credential) => credential.split(":")[0]);

// onWipe registers what empties a view when the identity changes. It must not wait for the server. It is told
// whether a credential was dropped, and not only added.
export const onWipe = (wipe) => wipers.push(wipe);

// onNewIdentity registers what fills a view again, after all have been wiped.
export const onNewIdentity = (refresh) => refreshers.push(refresh);

function become(given) {
  const dropped = credentials.some((credential) => !given.includes(credential));
  credentials = given;
  for (const each of readers) each.cancel();
  for (const wipe of wipers) wipe(dropped);
  for (const refresh of refreshers) refresh();
}

export const logIn = (user, password) => become([...credentials.filter((each) => !each.startsWith(`${user}:`)), `${user}:${password}`]);
export const forget = () => become([]);

// A Reader queries one route. It shows only the answer to its latest query, and none to an earlier identity.
export class Reader {
  #route;
  #failed;
  #pending;
  #again;

  constructor(route, failed) {
    this.#route = route;
    this.#failed = failed;
    readers.push(this);
  }

  async read(query, show) {
    this.cancel();
    const { signal } = (this.#pending = new AbortController());
    const outcome = await ask(this.#route, timeoutMs, { credentials, ...query }, signal)
      .then((answer) => ({ answer }), (failure) => ({ failure }));
    if (signal.aborted) return;
    if (!outcome.failure) return show(outcome.answer);
    if (outcome.failure.kind !== "refused") this.#again = () => this.read(query, show);
    this.#failed(outcome.failure);
  }

  cancel() {
    this.#pending?.abort();
    this.#again = undefined;
  }

  retry() {
    this.#again?.();
  }
}

// retryReads repeats the queries that failed only because the server did not serve.
export function retryReads() {
  for (const each of readers) each.retry();
}
