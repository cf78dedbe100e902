// Who holds a lock or owns an ephemeral, and who waits. The card is hidden for any other znode.

import { $, cell, el, link, notice, number, rows } from "./dom.js";
import { duration, whole } from "./format.js";
import { Reader } from "./identity.js";
import { hashOf, place } from "./place.js";
import { identities, name } from "./text.js";

// The reason for a failure is shown in the place of the znode, which is read at the same time.
const reader = new Reader("owner", clearOwner);

function contenderRow({ state, kind, path, session, unreadable, age_ms: age, client }) {
  const remark = unreadable ? "no access" : !session ? "none; the znode is persistent" : client?.disconnected ? "disconnected" : "";
  return el("tr", "",
    cell(el("span", `pill ${state === "waits" ? "warn" : "good"}`, state), " ", el("span", "dim", kind)),
    el("td", "mono prose", link(hashOf(path), name(path.startsWith(`${place.path}/`) ? path.slice(place.path.length + 1) : path))),
    cell(el("span", "mono", session), " ", el("span", "dim", remark)),
    el("td", "mono private", client?.address || "–"),
    el("td", "prose private", identities(client?.identities)),
    el("td", "number private", client?.member ?? "–"),
    number(unreadable ? "–" : duration(age)));
}

function show({ contenders, more, hidden, unseen }) {
  rows($("owners"), contenders.map(contenderRow));
  $("owner").hidden = !contenders.length;
  $("owner").classList.toggle("anonymous", Boolean(hidden));
  $("owner-rights").hidden = !hidden;
  notice($("owner-count"), more ? `and ${whole(more)} more children` : "");
  notice($("owner-note"), (unseen ?? []).map(({ id, reason }) => `Server ${id} ${reason}.`).join(" "));
}

export function clearOwner() {
  show({ contenders: [] });
}

export const readOwner = () => reader.read({ path: place.path }, show);
