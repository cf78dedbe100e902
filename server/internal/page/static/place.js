// Keeps the place in the tree in the browser's history: the path in the address, and the filter, the order
// and the pages in the entry's state. So Back, Forward and a reload return to the same view.

import { onWipe, users } from "./identity.js";

const firstPage = { find: "", descending: false, cursors: [], followed: "", history: false, recursive: false, until: [] };

export const place = { path: "/", ...firstPage };

// A place that was reached with a login may have a name that only the login could list. So the page leaves it when
// a credential is dropped, and does not return to it from the history either.
let beforeLogin = { ...place };
let login = Math.random();
const forgotten = new Set();

export const inTree = () => location.hash.startsWith("#/");
export const hashOf = (path) => `#${path.toWellFormed().split("/").map(encodeURIComponent).join("/")}`;
export const childOf = (path, name) => `${path === "/" ? "" : path}/${name}`;

// tidy supplies the first slash, and drops those that are doubled or final. No znode's path has such.
export const tidy = (path) => `/${path.split("/").filter((name) => name).join("/")}`;

function pathOf(hash) {
  try {
    return tidy(decodeURIComponent(hash.slice(1)));
  } catch {
    return tidy(hash.slice(1)); // The user typed a path with a literal %.
  }
}

// remember changes the place, without a new entry in the history.
export function remember(change) {
  Object.assign(place, change);
  if (!users().length) beforeLogin = { ...place };
  if (inTree()) history.replaceState({ place, login: users().length ? login : null }, "", hashOf(place.path));
}

// arrive takes the place from the current entry of the history.
export function arrive() {
  const path = pathOf(location.hash), { state } = history;
  if (forgotten.has(state?.login)) remember(beforeLogin);
  else remember(state?.place ?? (path === place.path ? {} : { path, ...firstPage }));
}

onWipe((dropped) => {
  if (!dropped) return;
  forgotten.add(login);
  login = Math.random();
  remember(beforeLogin);
});
